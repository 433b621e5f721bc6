// `checkpoints skip`, `pause` and `resume`: orders for a fleet that may be running.
#include <limits>

#include <fmt/format.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "cli/text_table.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t most_records_shown = 20;

struct SkipArguments {
  ApplicationArguments application;
  admin::SkipOptions options;
  std::string through;
  std::string record;
  std::string place;
  bool yes = false;
};

struct PauseArguments {
  ApplicationArguments application;
  admin::ShardSelection selection;
};

void print_skipped(std::span<const admin::SkippedRecord> records) {
  TextTable table({"RECORD", "ARRIVED", "BYTES", "PARTITION KEY"});
  for (size_t index = 0; index < records.size(); ++index) {
    if (index + 1 == most_records_shown && records.size() > most_records_shown) {
      table.add({fmt::format("and {} more, to", records.size() - most_records_shown), "", "", ""});
      index = records.size() - 1;
    }
    const admin::SkippedRecord& record = records[index];
    table.add({format_position(record.position), format_time(record.arrival_time), std::to_string(record.bytes),
               record.partition_key});
  }
  table.print();
  flush_stdout();
}

ExitCode skip_records(const SkipArguments& arguments) {
  admin::SkipOptions options = arguments.options;
  if (!arguments.through.empty()) {
    // A sequence number alone stands for its whole aggregate.
    options.through =
        parse_flag("--through", [&] { return parse_position(arguments.through, std::numeric_limits<int64_t>::max()); });
  }
  if (!arguments.record.empty())
    options.record = parse_flag("--record", [&] { return parse_position(arguments.record); });
  admin::SkipPlan plan = arguments.application.open().plan_skip(options);
  if (plan.records().empty()) {
    fmt::println(stderr, "Nothing to do: {} is past that record, or skips it already.", printable(plan.lease_key()));
    return ExitCode::done;
  }
  print_skipped(plan.records());
  const std::string records =
      fmt::format("{} of {}", counted(plan.records().size(), "record"), printable(plan.lease_key()));
  if (arguments.yes) {
    fmt::println(stderr, "Skipping {}, saved in {}", records, printable(plan.apply(arguments.place).value()));
  } else {
    fmt::println(stderr, "Nothing was changed. Add --yes to save and skip {}.", records);
  }
  return ExitCode::done;
}

size_t pause_with_progress(const PauseArguments& arguments) {
  const ProgressLine progress;
  progress.show("Waiting for the workers to pause");
  return arguments.application.open().pause(arguments.selection).size();
}

ExitCode pause_application(const PauseArguments& arguments) {
  fmt::println(stderr, "Paused {}. Records still age out of the stream, so run `tailrace resume` in time.",
               counted(pause_with_progress(arguments), "shard"));
  return ExitCode::done;
}

ExitCode resume_application(const PauseArguments& arguments) {
  const size_t count = arguments.application.open().resume(arguments.selection).size();
  fmt::println(stderr, "{}",
               count == 0 ? "Nothing to do: nothing is paused." : fmt::format("Resumed {}.", counted(count, "shard")));
  return ExitCode::done;
}

}  // namespace

void declare_checkpoints_skip(Command& checkpoints) {
  const auto arguments = std::make_shared<SkipArguments>();
  Command command =
      checkpoints.subcommand("skip", "Save the record that a shard is held up by, and have the fleet skip it",
                             "tailrace checkpoints skip billing --shard 3 --yes");
  arguments->application.declare(command)
      .option("--shard", "ID", arguments->options.shard, "The shard's id, number or lease key")
      .required()
      .option("--through", "SEQUENCE", arguments->through,
              "The last record to skip; by default the one that is failing")
      .option("--record", "SEQUENCE", arguments->record, "Skip only this record")
      .option("--stream", "NAME", arguments->options.stream, stream_flag_help)
      .option("--dead-letters", "PLACE", arguments->place,
              "The file, folder or s3://BUCKET/PREFIX to save the records in; by default a new file in this folder")
      .yes_flag(arguments->yes)
      .action([arguments] { return skip_records(*arguments); });
}

void declare_pause_and_resume(Command& program) {
  const auto arguments = std::make_shared<PauseArguments>();
  const auto declare = [&](const std::string& name, const std::string& summary,
                           ExitCode (*run)(const PauseArguments&)) {
    Command command = program.subcommand(name, summary, fmt::format("tailrace {} billing --shard 3", name));
    arguments->application.declare(command)
        .option("--shard", "ID", arguments->selection.shards, "Only this shard; may be repeated")
        .option("--stream", "NAME", arguments->selection.stream, "Only this stream, of an application that has many")
        .action([arguments, run] { return run(*arguments); });
  };
  declare("pause", "Have a fleet stop delivering records, while it keeps its leases", pause_application);
  declare("resume", "End a pause", resume_application);
}

}  // namespace tailrace::cli
