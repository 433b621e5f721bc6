#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "cli/text_table.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

using admin::CheckpointChange;

struct CheckpointArguments {
  ApplicationArguments application;
  std::string stream;
  std::string file;
  std::string to;
  std::vector<std::string> shards;
  std::string backup;
  bool yes = false;
};

std::string describe_checkpoint(const std::optional<CheckpointChange::Checkpoint>& checkpoint) {
  if (!checkpoint) return "no lease";
  if (checkpoint->start_at) return format_time(*checkpoint->start_at);
  const int64_t sub = checkpoint->position.sub_sequence_number();
  return abbreviated(checkpoint->position.sequence_number()) + (sub == 0 ? "" : fmt::format("/{}", sub));
}

void print_changes(const std::vector<CheckpointChange>& changes) {
  constexpr std::array kinds{"create", "delete", "rewind", "skip ahead", "set"};
  TextTable table({"LEASE", "CHANGE", "FROM", "TO", ""});
  for (const CheckpointChange& change : changes) {
    table.add({change.lease_key, kinds.at(static_cast<size_t>(change.kind)), describe_checkpoint(change.from),
               describe_checkpoint(change.to), change.note});
  }
  table.print();
  flush_stdout();
}

ExitCode show_or_apply(admin::CheckpointPlan plan, const CheckpointArguments& arguments) {
  const std::vector<CheckpointChange> changes = plan.changes();
  if (!changes.empty()) print_changes(changes);
  if (plan.creates_table()) fmt::println(stderr, "Table '{}' does not exist, and will be created.", plan.table());
  // Even with no changes, since "nothing to do" would be wrong of a fleet that is running.
  if (arguments.yes) plan.apply(arguments.backup);
  if (plan.is_live()) {
    fmt::println(stderr, "{}",
                 arguments.yes ? fmt::format("Changed {}. The workers read on from there.",
                                             counted(plan.changes().size(), "lease"))
                               : "Nothing was changed. Add --yes to do this; the workers can keep running.");
  } else if (changes.empty()) {
    fmt::println(stderr, "Nothing to do: the checkpoints are there already.");
  } else if (arguments.yes) {
    fmt::println(stderr, "Changed {}. The workers can be started.", counted(changes.size(), "lease"));
  } else {
    fmt::println(stderr, "Nothing was changed. Stop every worker, and add --yes to do this.");
  }
  return ExitCode::done;
}

ExitCode export_file(const CheckpointArguments& arguments) {
  fmt::print("{}", arguments.application.open().export_checkpoints(arguments.stream));
  return ExitCode::done;
}

/// Stops a little past the most that an import takes, which the library then refuses.
std::string read_to_end(int descriptor, const std::string& name) {
  std::string text;
  std::array<char, 65'536> block{};
  while (text.size() <= admin::max_import_bytes) {
    // Stdin can be a pipe that its writer has made non-blocking.
    pollfd input{.fd = descriptor, .events = POLLIN};
    const ssize_t count =
        descriptor >= 0 && ::poll(&input, 1, -1) > 0 ? ::read(descriptor, block.data(), block.size()) : -1;
    if (count == 0) break;
    if (count < 0)
      throw Error(Errc::invalid_argument,
                  fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
    text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

ExitCode import_file(const CheckpointArguments& arguments) {
  const bool is_stdin = is_standard_input(arguments.file);
  const std::string name = is_stdin ? "stdin" : "'" + arguments.file + "'";
  const int descriptor = is_stdin ? ::dup(STDIN_FILENO) : ::open(arguments.file.c_str(), O_RDONLY | O_CLOEXEC);
  const std::string text = read_to_end(descriptor, name);
  ::close(descriptor);
  return show_or_apply(arguments.application.open().plan_import(text, {arguments.stream, name}), arguments);
}

admin::CheckpointPlan plan_reset_with_progress(const CheckpointArguments& arguments) {
  const Start to = parse_start_flag("--to", arguments.to);
  const ProgressLine progress;
  const auto on_progress = [&progress](size_t shards) { progress.show(fmt::format("Searched {} shards", shards)); };
  return arguments.application.open().plan_reset({to, arguments.stream, arguments.shards, on_progress});
}

ExitCode reset_checkpoints(const CheckpointArguments& arguments) {
  return show_or_apply(plan_reset_with_progress(arguments), arguments);
}

}  // namespace

void declare_checkpoints(Command& program) {
  const auto arguments = std::make_shared<CheckpointArguments>();
  Command parent =
      program.subcommand("checkpoints", "Save, restore or move an application's checkpoints, or skip a record",
                         "tailrace checkpoints reset billing --to 2026-03-01T12:00Z");
  const auto declare = [&](const std::string& name, const std::string& summary, const std::string& example,
                           ExitCode (*run)(const CheckpointArguments&)) {
    Command command =
        parent.subcommand(name, summary, fmt::format("tailrace checkpoints {} billing {}", name, example));
    arguments->application.declare(command)
        .option("--stream", "NAME", arguments->stream, stream_flag_help)
        .action([arguments, run] { return run(*arguments); });
    return command;
  };
  const auto declare_changing = [&](Command& command) {
    command
        .option("--backup", "PATH", arguments->backup,
                "The file or folder in which to save the present checkpoints; by default this folder")
        .yes_flag(arguments->yes);
  };

  declare("export", "Print the checkpoints as JSON", "> checkpoints.json", export_file);
  declare_changing(declare("import", "Restore exported checkpoints", "checkpoints.json --yes", import_file)
                       .option("FILE", "", arguments->file, "An export or a backup; stdin by default"));
  declare_changing(declare("reset", "Move the checkpoints to the oldest record, the newest, or a time",
                           "--to 2026-03-01T12:00Z --yes", reset_checkpoints)
                       .option("--to", "oldest|latest|TIME", arguments->to, "Where reading is to resume")
                       .required()
                       .option("--shard", "ID", arguments->shards, "Only this shard and its lineage; may be repeated"));
  declare_checkpoints_skip(parent);
}

}  // namespace tailrace::cli
