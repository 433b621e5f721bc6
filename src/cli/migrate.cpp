#include <algorithm>
#include <array>
#include <functional>

#include <fmt/format.h>

#include "cli/application.hpp"
#include "cli/application_list.hpp"
#include "cli/commands.hpp"
#include "cli/standard_output.hpp"
#include "cli/text_table.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct MigrateArguments {
  ApplicationArguments application;
  ApplicationList applications;
  admin::RollbackOptions rollback;
  std::string backup;
  bool json = false;
  bool check = false;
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
  fmt::println("Its code:        {}", name_of(status.next_step_code));
}

void print_application_failure(const std::string& application, const Error& error) {
  fmt::println(stderr, "tailrace: {}: {}", printable(application), error.what());
}

/// Returns the exit code for them.
ExitCode report_left_out(const ApplicationList::Found& found, std::string_view command) {
  for (const admin::ApplicationSummary& each : found.in_doubt) {
    const std::string why = each.layout == admin::ApplicationSummary::Layout::unknown
                                ? each.migration.next_step
                                : fmt::format(
                                      "it is not certain that its lease table is '{2}'; if it is, run `tailrace "
                                      "migrate {0} {1} --set tableName={2}`",
                                      command, each.name, each.lease_table);
    fmt::println(stderr, "Left out {}: {}", printable(each.name), printable(why));
  }
  return found.in_doubt.empty() ? ExitCode::done : ExitCode::failed;
}

/// One application's failure does not stop the others, unless it is the only one.
ExitCode for_each_application(const ApplicationList& list, const ApplicationList::Found& found,
                              const std::function<void(const admin::Application&)>& work) {
  ExitCode code = ExitCode::done;
  for (const admin::ApplicationName& each : found.applications) {
    try {
      work(list.open(each));
    } catch (const Error& error) {
      if (list.is_one()) throw;
      print_application_failure(each.name, error);
      code = ExitCode::failed;
    }
  }
  return code;
}

ExitCode show_migrations(const MigrateArguments& arguments) {
  TextTable table({"APPLICATION", "TABLES", "CLIENT VERSION", "MIGRATION", "NEXT STEP", ""});
  bool is_unfinished = false;
  const auto show = [&](const admin::MigrationStatus& status) {
    is_unfinished |= status.next_step_code != admin::NextStep::none;
    if (arguments.json) return fmt::println("{}", to_json(status));
    if (arguments.applications.is_one()) return print_migration_status(status);
    table.add({status.application, status.single_table() ? "one" : "three", status.client_version,
               status.table_migration, std::string(name_of(status.next_step_code)),
               status.blockers.empty() ? "" : status.blockers.front()});
  };
  const ApplicationList::Found found = arguments.applications.find([](const auto&) { return true; });
  const ExitCode code = for_each_application(arguments.applications, found, [&](const admin::Application& application) {
    show(application.migration_status());
  });
  for (const admin::ApplicationSummary& each : found.in_doubt) show(each.migration);
  if (!arguments.json && !arguments.applications.is_one()) table.print();
  return code == ExitCode::done && arguments.check && is_unfinished ? ExitCode::problem_found : code;
}

constexpr const char* add_yes = "Nothing was changed. Add --yes to do this.";

/// Returns whether the plan has any steps.
bool show_or_take_steps(admin::MigrationPlan& plan, bool yes) {
  if (yes && !plan.steps().empty()) {
    plan.apply([](const std::string& step) { fmt::println("Done: {}", printable(step)); });
  } else {
    for (const std::string& step : plan.steps()) fmt::println("To do: {}", printable(step));
  }
  return !plan.steps().empty();
}

void print_closing_advice(bool had_steps, bool yes, const std::string& advice) {
  fmt::println(stderr, "{}", !had_steps ? "Nothing to do. " + advice : yes ? advice : add_yes);
}

ExitCode show_or_apply(admin::MigrationPlan plan, const MigrateArguments& arguments) {
  const bool had_steps = show_or_take_steps(plan, arguments.yes);
  print_closing_advice(had_steps, arguments.yes, plan.advice());
  return ExitCode::done;
}

ExitCode clean_up(const MigrateArguments& arguments) {
  bool had_steps = false;
  std::string advice = "No application has completed its migration and still has old tables.";
  const auto is_due = [](const admin::ApplicationSummary& each) {
    return each.migration.next_step_code == admin::NextStep::cleanup;
  };
  const auto clean_up_one = [&](const admin::Application& application) {
    admin::MigrationPlan plan = application.plan_cleanup();
    const bool has_steps = show_or_take_steps(plan, arguments.yes);
    if (has_steps || !had_steps) advice = plan.advice();
    had_steps |= has_steps;
  };
  const ApplicationList::Found found = arguments.applications.find(is_due);
  ExitCode code = report_left_out(found, "cleanup");
  if (for_each_application(arguments.applications, found, clean_up_one) != ExitCode::done) code = ExitCode::failed;
  if (had_steps || code == ExitCode::done) print_closing_advice(had_steps, arguments.yes, advice);
  return code;
}

ExitCode migrate_offline(const MigrateArguments& arguments) {
  const ApplicationList::Found found =
      arguments.applications.find([](const admin::ApplicationSummary& each) { return !each.side_tables.empty(); });
  const ExitCode code = report_left_out(found, "offline");
  admin::OfflineMigrationPlan plan = arguments.applications.account().plan_offline_migration(found.applications);
  const auto count_moving = [&plan] {
    const auto is_moving = [](const admin::OfflineMove& move) { return !move.failure && !move.steps.empty(); };
    return static_cast<size_t>(std::ranges::count_if(plan.moves(), is_moving));
  };
  for (const admin::OfflineMove& move : plan.moves()) {
    if (move.failure) print_application_failure(move.application, *move.failure);
    if (arguments.yes) continue;
    for (const std::string& step : move.steps)
      fmt::println("To do: {}: {}", printable(move.application), printable(step));
  }
  flush_stdout();
  if (count_moving() == 0) {
    fmt::println(
        stderr,
        "Nothing to do: no application that can be moved has three tables. Tables with names of their own need --set.");
  } else if (!arguments.yes) {
    fmt::println(stderr, "KCL 3.0-3.4 cannot run on an application afterwards, and there is no way back. {}", add_yes);
  } else {
    fmt::println(stderr, "Making sure that no worker lives, which can take 40 s.");
    plan.apply(arguments.backup, [](const admin::OfflineMove& move) {
      if (move.failure) return print_application_failure(move.application, *move.failure);
      fmt::println("Done: {} has one table", printable(move.application));
      flush_stdout();
    });
    if (count_moving() > 0) {
      fmt::println(stderr,
                   "Moved {}. KCL 3.0-3.4 cannot run afterwards: use 3.5 or Tailrace. `tailrace migrate cleanup` "
                   "deletes the old tables.",
                   counted(count_moving(), "application"));
    }
  }
  const bool any_failed = std::ranges::any_of(plan.moves(), [](const auto& move) { return move.failure.has_value(); });
  return any_failed ? ExitCode::failed : code;
}

}  // namespace

void declare_migrate(Command& program) {
  const auto arguments = std::make_shared<MigrateArguments>();
  Command migrate =
      program.subcommand("migrate", "Make, follow or undo the move to one table, and the upgrade from KCL 2.x",
                         "tailrace migrate status billing");

  Command status = migrate.subcommand("status", "Show how far the migrations have come, and what to do next",
                                      "tailrace migrate status billing");
  arguments->applications.declare(status)
      .flag("--json", arguments->json, "Print a JSON object for each application, one a line")
      .flag("--check", arguments->check, "Exit with 3 if an application has a step left")
      .action([arguments] { return show_migrations(*arguments); });

  Command offline = migrate.subcommand("offline", "Move stopped applications to one table at once, with no deployment",
                                       "tailrace migrate offline --all --backup backups --yes");
  arguments->applications.declare(offline)
      .option("--backup", "FOLDER", arguments->backup, "Where to save each application's items; by default this folder")
      .yes_flag(arguments->yes)
      .action([arguments] { return migrate_offline(*arguments); });

  Command cleanup = migrate.subcommand("cleanup", "Delete the two old tables, once the migration is complete",
                                       "tailrace migrate cleanup billing --yes");
  arguments->applications.declare(cleanup).yes_flag(arguments->yes).action([arguments] {
    return clean_up(*arguments);
  });

  const auto operation = [&](const std::string& name, const std::string& summary, auto make_plan) {
    Command command = migrate.subcommand(name, summary, "tailrace migrate " + name + " billing --yes");
    arguments->application.declare(command).yes_flag(arguments->yes);
    command.action(
        [arguments, make_plan] { return show_or_apply(make_plan(arguments->application.open()), *arguments); });
    return command;
  };

  operation(
      "rollback", "Undo phase 2 of the move to one table, or the upgrade from KCL 2.x",
      [arguments](const admin::Application& application) { return application.plan_rollback(arguments->rollback); })
      .flag("--to-2x", arguments->rollback.to_kcl_2x, "Also delete the last item that KCL 2.x cannot read");
  operation("roll-forward", "Resume an upgrade from KCL 2.x that was rolled back",
            std::mem_fn(&admin::Application::plan_roll_forward));
}

}  // namespace tailrace::cli
