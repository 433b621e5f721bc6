#include <mutex>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "cli/listener.hpp"
#include "cli/program_log.hpp"
#include "cli/progress_line.hpp"
#include "cli/status_report.hpp"
#include "tailrace/account.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

using admin::AccountStatus;

constexpr int64_t default_survey_seconds = 300;
constexpr int64_t longest_survey_seconds = 86'400;

struct AppsArguments {
  SettingFlags settings;
  AwsOptions aws;
  std::optional<int64_t> max_lag;
  std::optional<int64_t> interval;
  std::string listen;
  bool json = false;
  bool check = false;
};

std::string listed(const std::vector<std::string>& names) {
  if (names.size() > 2) return fmt::format("{} and {} more", names.front(), names.size() - 1);
  return names.empty() ? "-" : fmt::to_string(fmt::join(names, ", "));
}

void print_account(const AccountStatus& status) {
  TextTable table(
      {"APPLICATION", "LAYOUT", "VERSION", "MIGRATION", "WORKERS", "LEASES", "STREAM", "BEHIND", "NEXT STEP"});
  for (const admin::ApplicationSummary& each : status.applications) {
    table.add(
        {each.name == each.lease_table ? each.name : fmt::format("{} ({})", each.name, each.lease_table),
         std::string(name_of(each.layout)), listed(each.versions),
         each.migration.client_version == "3X" || !each.side_tables.empty() ? each.migration.table_migration : "-",
         std::to_string(each.live_workers), std::to_string(each.leases), listed(each.streams), describe_lag(each.lag),
         std::string(name_of(each.migration.next_step_code))});
  }
  table.print();
  fmt::println("\n{} in {}", counted(status.applications.size(), "application"), status.region);
  fmt::println("Tables: {} of {}{}; migrating would free {}", status.tables, status.table_quota,
               status.quota_is_assumed ? " (the default quota)" : "", status.tables_a_migration_would_free());
  for (const admin::LeftoverTable& each : status.leftover_tables) {
    if (!each.is_abandoned)
      fmt::println("Note: {}: no lease table was found for it, but it may be in use", printable(each.name));
  }
  if (status.problems.empty()) fmt::println("No problems found.");
  for (const admin::AccountProblem& each : status.problems)
    fmt::println("Problem: {}", printable((each.subject.empty() ? "" : each.subject + ": ") + each.description));
}

AccountStatus survey_with_progress(const admin::Account& account, admin::AccountStatusOptions options) {
  const ProgressLine progress;
  options.on_progress = [&progress](const std::string& text) { progress.show(text); };
  return account.status(options);
}

/// A scrape gets the last survey, and never starts one. After a failed survey it gets 503, so that old figures are not
/// taken for current ones.
[[noreturn]] void serve_surveys(const admin::Account& account, const admin::AccountStatusOptions& options,
                                const AppsArguments& arguments) {
  std::mutex mutex;
  std::shared_ptr<const std::string> page;
  std::string why_not_ready = "the first survey is under way";
  const auto listener = start_listener(arguments.listen, [&](std::string_view path) {
    const std::scoped_lock lock(mutex);
    if (path == "/livez") return health_reply("");
    if (path != "/readyz" && path != "/metrics") return unknown_path_reply();
    return path == "/metrics" && why_not_ready.empty() ? metrics_reply(page) : health_reply(why_not_ready);
  });
  const std::chrono::seconds interval(
      std::min(arguments.interval.value_or(default_survey_seconds), longest_survey_seconds));
  for (;; std::this_thread::sleep_for(interval)) {
    try {
      auto fresh = std::make_shared<const std::string>(to_prometheus(to_metrics(account.status(options))));
      const std::scoped_lock lock(mutex);
      page = std::move(fresh);
      why_not_ready.clear();
    } catch (const Error& error) {
      if (!page && error.code() != Errc::throttled && error.code() != Errc::unavailable) throw;
      log_line(LogLevel::error, error.what());
      const std::scoped_lock lock(mutex);
      why_not_ready = "the last survey failed, as the log says";
    }
  }
}

ExitCode show_apps(const AppsArguments& arguments) {
  refuse_if(!arguments.listen.empty() && (arguments.json || arguments.check), "--listen prints nothing and never ends",
            "leave --json and --check out");
  refuse_if(arguments.listen.empty() && arguments.interval, "--interval needs --listen");
  const SettingValues settings = arguments.settings.values();
  configure_log(settings);
  const admin::Account account({.aws = arguments.aws, .settings = settings});
  admin::AccountStatusOptions options;
  if (arguments.max_lag) options.max_lag = std::chrono::seconds(*arguments.max_lag);
  if (!arguments.listen.empty()) serve_surveys(account, options, arguments);

  const AccountStatus status = survey_with_progress(account, options);
  arguments.json ? fmt::println("{}", to_json(status)) : print_account(status);
  return arguments.check && !status.problems.empty() ? ExitCode::problem_found : ExitCode::done;
}

}  // namespace

void declare_apps(Command& program) {
  const auto arguments = std::make_shared<AppsArguments>();
  Command command =
      program.subcommand("apps", "List every KCL application in the region, and the tables in use; it only reads",
                         "tailrace apps --check");
  command.flag("--json", arguments->json, "Print one JSON object")
      .flag("--check", arguments->check, "Exit with 3 if there is a problem")
      .option("--max-lag", "SECONDS", arguments->max_lag,
              "The lag from which a running application is a problem; 300 by default")
      .option("--listen", "HOST:PORT", arguments->listen, listen_help)
      .option("--interval", "SECONDS", arguments->interval, "With --listen, the pause between surveys; 300 by default");
  arguments->settings.declare(command);
  command.aws_options(arguments->aws).action([arguments] { return show_apps(*arguments); });
}

}  // namespace tailrace::cli
