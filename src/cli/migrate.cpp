#include <array>

#include <fmt/format.h>

#include "admin/migration/briefing.hpp"
#include "admin/migration/operations.hpp"
#include "base/text.hpp"
#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "fleet/migration/layout.hpp"

namespace tailrace::cli {
namespace {

using fleet::TableContents;
using migration::Briefing;

struct MigrateArguments {
  ApplicationArguments application;
  bool json = false;
  bool yes = false;
  bool to_2x = false;
};

bool is_single(const Briefing& briefing) { return briefing.status == fleet::TableStatus::complete; }

std::optional<int64_t> bake_seconds_left(const Briefing& briefing, WallTime now) {
  return briefing.bake_end.transform(
      [now](WallTime end) { return std::max<int64_t>(0, std::chrono::ceil<std::chrono::seconds>(end - now).count()); });
}

void print_briefing_as_json(const Briefing& briefing, const TableContents& table, WallTime now) {
  JsonWriter out;
  out.begin_object()
      .member("layout", is_single(briefing) ? "single" : "three")
      .member("status", name_of(briefing.status));
  out.member("clientVersion", name_of(table.client_version()))
      .member("bakeSecondsLeft", bake_seconds_left(briefing, now));
  out.key("bakeRestarts").begin_array();
  for (const auto& restart : briefing.restarts)
    out.begin_object().member("by", restart.by).member("at", epoch_millis(restart.at)).end_object();
  out.end_array().key("workers").begin_array();
  for (const auto& [id, phase] : briefing.workers)
    out.begin_object().member("id", id).member("phase", std::to_underlying(phase)).end_object();
  out.end_array().key("blockers").begin_array();
  for (const std::string& blocker : briefing.blockers) out.value(blocker);
  fmt::println("{}", out.end_array().member("nextStep", briefing.next_step).end_object().take());
}

void print_briefing(const Briefing& briefing, const TableContents& table, WallTime now) {
  fmt::println("Layout:          {}", is_single(briefing) ? "one table" : "three tables");
  fmt::println("Client version:  {}", name_of(table.client_version()));
  fmt::println("Table migration: {}{}", name_of(briefing.status),
               table.migration && table.migration->state == briefing.status
                   ? printable(fmt::format(", set by {} at {}", table.migration->by, format_time(table.migration->at)))
                   : "");
  if (const auto left = bake_seconds_left(briefing, now))
    fmt::println("Bake left:       {} h {} min", (*left + 59) / 3600, (*left + 59) / 60 % 60);
  for (const auto& restart : briefing.restarts)
    fmt::println("Bake restarted:  after {} stopped it at {}", printable(restart.by), format_time(restart.at));
  const fleet::WorkerReport* leader = table.lock ? table.find_worker(table.lock->owner) : nullptr;
  if (briefing.bake_end && leader != nullptr && !leader->native)
    fmt::println("Note:            a Java worker restarts the bake when it becomes the leader");

  constexpr std::array phases{"before phase 1", "phase 1", "phase 2"};
  if (!is_single(briefing)) {
    for (const auto& [id, phase] : briefing.workers)
      fmt::println("Worker:          {} ({})", printable(id), phases.at(static_cast<size_t>(phase)));
  }
  for (const std::string& blocker : briefing.blockers) fmt::println("Blocker:         {}", printable(blocker));
  fmt::println("Next step:       {}", printable(briefing.next_step));
}

ExitCode show_migration(const MigrateArguments& arguments) {
  Application application(arguments.application);
  const TableContents table = application.loop.run(migration::read_tables(application.tables));
  // Taken with the scan, or the reports would seem to age during the checks.
  const WallTime now = application.dynamodb.service_time();
  const std::optional<Error> contradiction =
      application.loop.run(migration::find_contradiction(application.tables, table, application.settings));
  const bool has_old_tables = application.loop.run(migration::old_tables_exist(application.tables));
  const Briefing briefing = contradiction ? migration::brief_on(*contradiction)
                                          : migration::brief(table, application.tables.stored_status(), has_old_tables,
                                                             now, application.settings);
  (arguments.json ? print_briefing_as_json : print_briefing)(briefing, table, now);
  return ExitCode::done;
}

using Planner = Task<migration::Plan> (*)(Application&, const MigrateArguments&);

ExitCode run_migration_plan(const MigrateArguments& arguments, Planner make_plan) {
  Application application(arguments.application);
  const migration::Plan plan = application.loop.run(make_plan(application, arguments));
  for (const migration::Plan::Change& change : plan.changes) {
    if (arguments.yes) application.loop.run(change.make());
    fmt::println("{}: {}", arguments.yes ? "Done" : "To do", printable(change.description));
  }
  if (plan.changes.empty() || arguments.yes) {
    fmt::println(stderr, "{}{}", plan.changes.empty() ? "Nothing to do. " : "", plan.advice);
  } else {
    fmt::println(stderr, "Nothing was changed. Add --yes to do this.");
  }
  return ExitCode::done;
}

}  // namespace

void declare_migrate(Command& program) {
  const auto arguments = std::make_shared<MigrateArguments>();
  Command migrate = program.subcommand("migrate", "Follow or undo the move to one table, and the upgrade from KCL 2.x",
                                       "tailrace migrate status billing");

  Command status = migrate.subcommand("status", "Show how far the migrations have come, and what to do next",
                                      "tailrace migrate status billing");
  arguments->application.declare(status).flag("--json", arguments->json, "Print one JSON object").action([arguments] {
    return show_migration(*arguments);
  });

  const auto operation = [&](const std::string& name, const std::string& summary, Planner make_plan) {
    Command command = migrate.subcommand(name, summary, "tailrace migrate " + name + " billing --yes");
    arguments->application.declare(command).flag("--yes", arguments->yes,
                                                 "Carry the plan out, instead of only printing it");
    command.action([arguments, make_plan] { return run_migration_plan(*arguments, make_plan); });
    return command;
  };
  operation(
      "cleanup", "Delete the two old tables, once the migration is complete",
      [](Application& app, const MigrateArguments&) { return migration::plan_cleanup(app.tables, app.settings); });
  operation("rollback", "Undo phase 2 of the move to one table, or the upgrade from KCL 2.x",
            [](Application& app, const MigrateArguments& given) {
              return migration::plan_rollback(app.tables, app.settings, given.to_2x);
            })
      .flag("--to-2x", arguments->to_2x, "Also delete the last item that KCL 2.x cannot read");
  operation(
      "roll-forward", "Resume an upgrade from KCL 2.x that was rolled back",
      [](Application& app, const MigrateArguments&) { return migration::plan_roll_forward(app.tables, app.settings); });
}

}  // namespace tailrace::cli
