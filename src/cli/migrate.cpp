#include <array>
#include <functional>

#include <fmt/format.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct MigrateArguments {
  ApplicationArguments application;
  admin::RollbackOptions rollback;
  bool json = false;
  bool yes = false;
};

void print_migration_status(const admin::MigrationStatus& status) {
  fmt::println("Layout:          {}", status.single_table() ? "one table" : "three tables");
  fmt::println("Client version:  {}", status.client_version);
  const auto& change = status.last_change;
  fmt::println("Table migration: {}{}", status.table_migration,
               change ? fmt::format(", set by {} at {}", printable(change->by), format_time(change->at)) : "");
  if (status.bake_left) {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(*status.bake_left).count();
    fmt::println("Bake left:       {} h {} min", minutes / 60, minutes % 60);
  }
  for (const auto& restart : status.bake_restarts)
    fmt::println("Bake restarted:  after {} stopped it at {}", printable(restart.by), format_time(restart.at));
  if (status.bake_left && status.leader_is_java)
    fmt::println("Note:            a Java worker restarts the bake when it becomes the leader");

  constexpr std::array phases{"before phase 1", "phase 1", "phase 2"};
  if (!status.single_table()) {
    for (const auto& [id, phase] : status.worker_phases)
      fmt::println("Worker:          {} ({})", printable(id), phases.at(static_cast<size_t>(phase)));
  }
  for (const std::string& blocker : status.blockers) fmt::println("Blocker:         {}", printable(blocker));
  fmt::println("Next step:       {}", printable(status.next_step));
}

ExitCode show_migration(const MigrateArguments& arguments) {
  const admin::MigrationStatus status = arguments.application.open().migration_status();
  if (arguments.json) {
    fmt::println("{}", to_json(status));
  } else {
    print_migration_status(status);
  }
  return ExitCode::done;
}

ExitCode show_or_apply(admin::MigrationPlan plan, const MigrateArguments& arguments) {
  if (plan.steps().empty()) {
    fmt::println(stderr, "Nothing to do. {}", plan.advice());
  } else if (arguments.yes) {
    plan.apply([](const std::string& step) { fmt::println("Done: {}", printable(step)); });
    fmt::println(stderr, "{}", plan.advice());
  } else {
    for (const std::string& step : plan.steps()) fmt::println("To do: {}", printable(step));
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

  const auto operation = [&](const std::string& name, const std::string& summary, auto make_plan) {
    Command command = migrate.subcommand(name, summary, "tailrace migrate " + name + " billing --yes");
    arguments->application.declare(command).yes_flag(arguments->yes);
    command.action(
        [arguments, make_plan] { return show_or_apply(make_plan(arguments->application.open()), *arguments); });
    return command;
  };
  operation("cleanup", "Delete the two old tables, once the migration is complete",
            std::mem_fn(&admin::Application::plan_cleanup));
  operation(
      "rollback", "Undo phase 2 of the move to one table, or the upgrade from KCL 2.x",
      [arguments](const admin::Application& application) { return application.plan_rollback(arguments->rollback); })
      .flag("--to-2x", arguments->rollback.to_kcl_2x, "Also delete the last item that KCL 2.x cannot read");
  operation("roll-forward", "Resume an upgrade from KCL 2.x that was rolled back",
            std::mem_fn(&admin::Application::plan_roll_forward));
}

}  // namespace tailrace::cli
