#include <cstdio>
#include <filesystem>

#include <fmt/chrono.h>

#include "admin/checkpoints/import.hpp"
#include "admin/checkpoints/liveness.hpp"
#include "admin/checkpoints/reset.hpp"
#include "base/text.hpp"
#include "cli/application.hpp"
#include "cli/backup_file.hpp"
#include "cli/commands.hpp"
#include "cli/line_reader.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "cli/start_flag.hpp"
#include "cli/text_table.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::cli {
namespace {

using checkpoints::Edit;
using fleet::Lease;
using inspection::StreamRef;

struct CheckpointArguments {
  ApplicationArguments application;
  std::string stream;
  std::string file;
  std::string to;
  std::vector<std::string> shards;
  std::string backup;
  bool yes = false;
};

std::string describe_checkpoint(const std::optional<Lease>& lease) {
  if (!lease) return "no lease";
  if (lease->start_at && !lease->started()) return format_time(*lease->start_at);
  const int64_t sub = lease->checkpoint.sub_sequence_number();
  return abbreviated(lease->checkpoint.sequence_number()) + (sub == 0 ? "" : fmt::format("/{}", sub));
}

std::string direction_of(const Edit& edit) {
  if (!edit.before || !edit.after) return edit.before ? "delete" : "create";
  // Neither of these has a place in the order of records.
  const auto is_vague = [](const Lease& lease) {
    return !lease.started() && (lease.start_at || lease.checkpoint != Position::trim_horizon());
  };
  if (is_vague(*edit.before) || is_vague(*edit.after) || edit.before->checkpoint == edit.after->checkpoint)
    return "set";
  return edit.after->checkpoint < edit.before->checkpoint ? "rewind" : "skip ahead";
}

void print_plan(std::span<const Edit> edits) {
  TextTable plan({"LEASE", "CHANGE", "FROM", "TO", ""});
  for (const Edit& edit : edits)
    plan.add(
        {edit.key(), direction_of(edit), describe_checkpoint(edit.before), describe_checkpoint(edit.after), edit.note});
  plan.print();
  flush_stdout();
}

/// One scan of the table, and the change that is planned from it.
class CheckpointEditor {
 public:
  explicit CheckpointEditor(const CheckpointArguments& arguments) : app(arguments.application), arguments_(arguments) {}

  /// Under a wrong layout we would overlook living workers, and leave a stored start time to skip the rewound records.
  void scan() {
    table = app.loop.run(migration::read_trusted_tables(app.tables, app.settings));
    const bool paced = app.tables.pacer().capacity().limits_anything();
    silent_until_ =
        app.loop.now() + checkpoints::silence_needed(table, app.dynamodb.service_time(), app.settings, paced);
  }

  std::string export_text(std::span<const StreamRef> streams) const {
    return checkpoints::export_checkpoints(table, streams, arguments_.application.name, app.dynamodb.service_time());
  }

  ExitCode carry_out(std::span<const Edit> edits, std::span<const StreamRef> streams) {
    if (!edits.empty()) print_plan(edits);
    if (!silent_until_) fmt::println(stderr, "Table '{}' does not exist, and will be created.", app.tables.name());
    if (arguments_.yes) wait_for_silence();
    if (edits.empty()) {
      fmt::println(stderr, "Nothing to do: the checkpoints are there already.");
    } else if (!arguments_.yes) {
      fmt::println(stderr, "Nothing was changed. Stop every worker, and add --yes to do this.");
    } else {
      back_up(streams);
      apply(edits);
      fmt::println(stderr, "Changed {} lease{}. The workers can be started.", edits.size(),
                   edits.size() > 1 ? "s" : "");
    }
    return ExitCode::done;
  }

  Application app;
  aws::Client kinesis{app.loop, app.access, aws::kinesis};
  fleet::TableContents table;

 private:
  void wait_for_silence() {
    if (!silent_until_) return;
    if (const double left = to_seconds(*silent_until_ - app.loop.now()); left >= 1)
      fmt::println(stderr, "The table still names workers. Watching it for {:.0f} s, to see that they have stopped.",
                   left);
    app.loop.run(checkpoints::expect_no_workers(app.tables, table, *silent_until_, app.settings));
  }

  void back_up(std::span<const StreamRef> streams) const {
    if (std::ranges::all_of(streams, [this](const StreamRef& stream) { return stream.leases_in(table).empty(); }))
      return;
    const std::string usual = fmt::format("{}-checkpoints-{:%Y%m%dT%H%M%S}Z.json", app.tables.name(),
                                          std::chrono::floor<std::chrono::seconds>(app.dynamodb.service_time()));
    std::filesystem::path wanted = arguments_.backup;
    if (std::error_code unreadable; wanted.empty() || std::filesystem::is_directory(wanted, unreadable))
      wanted /= usual;
    const std::string path = save_backup(wanted.string(), export_text(streams));
    fmt::println(stderr, "Saved a backup, which `tailrace checkpoints import` restores: {}", printable(path));
  }

  void apply(std::span<const Edit> edits) {
    if (!silent_until_) {
      app.loop.run(fleet::ensure_table(
          app.tables.in_lease_table(),
          {.wanted = app.settings.lease_table, .with_owner_index = true, .patience = app.settings.startup_timeout}));
      scan();  // A coordinator table, and the start time in it, can outlive the lease table.
    }
    const Result<> result = app.loop.run(attempt(checkpoints::apply_edits(app.tables, table, edits)));
    if (result) return;
    throw Error(result.error().code(), result.error().what(),
                "some leases may have been changed, so run the same command again before any worker starts");
  }

  const CheckpointArguments& arguments_;
  /// Nothing if the table has not been scanned, because it does not exist.
  std::optional<Instant> silent_until_;
};

ExitCode export_file(const CheckpointArguments& arguments) {
  CheckpointEditor editor(arguments);
  // The leases are the same under any layout, and must be saved even from tables that contradict each other.
  editor.table = editor.app.loop.run(migration::read_tables(editor.app.tables));
  fmt::print("{}", editor.export_text(inspection::streams_of(editor.table, arguments.stream, editor.kinesis.region())));
  return ExitCode::done;
}

checkpoints::CheckpointFile read_checkpoint_file(const std::string& path) {
  const std::string name = path.empty() || path == "-" ? "stdin" : "'" + path + "'";
  LineReader reader(path, checkpoints::max_file_bytes);
  std::string text;
  for (bool more = true; more;) {
    more = reader.fill();
    while (const std::optional<std::string_view> line = reader.next()) text.append(*line).push_back('\n');
    if (text.size() > checkpoints::max_file_bytes)
      throw Error(Errc::limit_exceeded, fmt::format("{} is over {} MiB", name, checkpoints::max_file_bytes >> 20));
  }
  return checkpoints::read_checkpoints(text, name);
}

ExitCode import_file(const CheckpointArguments& arguments) {
  const checkpoints::CheckpointFile file = read_checkpoint_file(arguments.file);
  CheckpointEditor editor(arguments);
  if (editor.app.loop.run(editor.app.tables.in_lease_table().table().describe())) editor.scan();
  const std::vector<StreamRef> streams =
      checkpoints::streams_to_import(file, editor.table, arguments.stream, editor.kinesis.region());
  if (streams.front().id.empty() && streams.front().address.empty())
    fmt::println(stderr, "The stream is unknown, so the checkpoints cannot be checked. Pass --stream to check them.");
  return editor.carry_out(editor.app.loop.run(plan_import(editor.kinesis, editor.table, file, streams)), streams);
}

ExitCode reset_checkpoints(const CheckpointArguments& arguments) {
  const Start target = parse_start("--to", arguments.to);
  CheckpointEditor editor(arguments);
  editor.scan();
  const std::vector<StreamRef> streams =
      inspection::streams_of(editor.table, arguments.stream, editor.kinesis.region());
  if (streams.size() > 1) {
    throw Error(Errc::invalid_argument,
                fmt::format("a reset is for one stream, and this could mean {} or {}", streams[0].id, streams[1].id),
                "choose with --stream");
  }
  if (streams.front().address.empty())
    throw Error(Errc::invalid_argument, "the table does not say which stream it is for", "pass --stream");

  std::optional<ProgressLine> progress(std::in_place);
  const auto on_progress = [&progress](size_t shards) { progress->show(fmt::format("Searched {} shards", shards)); };
  const std::vector<Edit> edits = editor.app.loop.run(
      checkpoints::plan_reset(editor.kinesis, editor.table, {streams.front(), target, arguments.shards, on_progress}));
  progress.reset();
  return editor.carry_out(edits, streams);
}

}  // namespace

void declare_checkpoints(Command& program) {
  const auto arguments = std::make_shared<CheckpointArguments>();
  Command parent = program.subcommand("checkpoints", "Save, restore or move an application's checkpoints",
                                      "tailrace checkpoints reset billing --to 2026-03-01T12:00Z");
  const auto declare = [&](const std::string& name, const std::string& summary, const std::string& example,
                           ExitCode (*run)(const CheckpointArguments&)) {
    Command command =
        parent.subcommand(name, summary, fmt::format("tailrace checkpoints {} billing {}", name, example));
    arguments->application.declare(command)
        .option("--stream", "NAME", arguments->stream,
                "The stream, if only Java workers have used the table; or one of many")
        .action([arguments, run] { return run(*arguments); });
    return command;
  };
  const auto declare_changing = [&](Command& command) {
    command
        .option("--backup", "PATH", arguments->backup,
                "The file or folder in which to save the present checkpoints; by default this folder")
        .flag("--yes", arguments->yes, "Carry the plan out, instead of only printing it");
  };

  declare("export", "Print the checkpoints as JSON", "> checkpoints.json", export_file);
  declare_changing(declare("import", "Restore exported checkpoints", "checkpoints.json --yes", import_file)
                       .option("FILE", "", arguments->file, "An export or a backup; stdin by default"));
  declare_changing(declare("reset", "Move the checkpoints to the oldest record, the newest, or a time",
                           "--to 2026-03-01T12:00Z --yes", reset_checkpoints)
                       .option("--to", "oldest|latest|TIME", arguments->to, "Where reading is to resume")
                       .required()
                       .option("--shard", "ID", arguments->shards, "Only this shard and its lineage; may be repeated"));
}

}  // namespace tailrace::cli
