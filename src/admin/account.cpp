// The public, blocking face of admin/account, and of moving many applications at once.
#include "tailrace/account.hpp"

#include <filesystem>
#include <list>

#include <fmt/format.h>

#include "admin/account/survey.hpp"
#include "admin/migration/offline.hpp"
#include "admin/session.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::admin {
namespace {

constexpr size_t concurrent_applications = 8;

Settings with_table_names(Settings settings, const SettingValues& names) {
  settings.table_name = settings.coordinator_table_name = settings.metrics_table_name = "";
  for (const auto& [name, value] : names) settings.set(name, value);
  return settings;
}

struct PlannedMove {
  PlannedMove(AccountSession& session, const ApplicationName& name, OfflineMove& shown)
      : settings(with_table_names(session.config.settings, name.tables)),
        tables(session.dynamodb, name.name, settings),
        migration(tables, *session.catalog, settings, session.config.log),
        move(shown) {}

  Settings settings;
  fleet::Tables tables;
  OfflineMigration migration;
  OfflineMove& move;
};

}  // namespace

struct Account::Config : SessionConfig {};

struct OfflineMigrationPlan::State : AccountSession {
  using AccountSession::AccountSession;

  std::vector<OfflineMove> moves;
  std::list<PlannedMove> planned;
};

OfflineMigrationPlan::OfflineMigrationPlan(std::unique_ptr<State> state) : state_(std::move(state)) {}
OfflineMigrationPlan::OfflineMigrationPlan(OfflineMigrationPlan&&) noexcept = default;
OfflineMigrationPlan& OfflineMigrationPlan::operator=(OfflineMigrationPlan&&) noexcept = default;
OfflineMigrationPlan::~OfflineMigrationPlan() = default;

const std::vector<OfflineMove>& OfflineMigrationPlan::moves() const { return state_->moves; }

void OfflineMigrationPlan::apply(const std::string& backup_folder,
                                 const std::function<void(const OfflineMove&)>& on_done) {
  std::error_code failure;
  if (!backup_folder.empty()) std::filesystem::create_directories(backup_folder, failure);
  if (failure) {
    throw Error(Errc::io, fmt::format("cannot make the folder '{}' for backups: {}", backup_folder, failure.message()),
                "choose another with --backup");
  }
  const auto apply_one = [&](PlannedMove& each) -> Task<> {
    if (each.move.failure || each.move.steps.empty()) co_return;
    if (const Result<> moved = co_await attempt(each.migration.apply(backup_folder)); !moved)
      each.move.failure = moved.error();
    if (on_done) on_done(each.move);
  };
  state_->loop.run(for_each_concurrently(state_->loop, state_->planned, concurrent_applications, apply_one));
}

Account::Account(const AccountOptions& options) {
  config_ = std::make_shared<Config>(SessionConfig(options.aws, options.settings, options.log));
}

AccountStatus Account::status(const AccountStatusOptions& options) const {
  AccountSession session(*config_);
  return session.loop.run(
      survey_account(session.dynamodb, *session.catalog, config_->access, config_->settings, options));
}

std::vector<ApplicationSummary> Account::applications() const {
  AccountSession session(*config_);
  return session.loop.run(list_applications(session.dynamodb, *session.catalog, config_->settings));
}

OfflineMigrationPlan Account::plan_offline_migration(const std::vector<ApplicationName>& applications) const {
  auto state = std::make_unique<OfflineMigrationPlan::State>(*config_);
  state->moves.reserve(applications.size());
  for (const ApplicationName& each : applications)
    state->planned.emplace_back(*state, each, state->moves.emplace_back(each.name));
  const auto plan_one = [](PlannedMove& each) -> Task<> {
    if (const Result<> planned = co_await attempt(each.migration.plan())) {
      each.move.steps = each.migration.steps();
    } else {
      each.move.failure = planned.error();
    }
  };
  state->loop.run(for_each_concurrently(state->loop, state->planned, concurrent_applications, plan_one));
  return OfflineMigrationPlan(std::move(state));
}

}  // namespace tailrace::admin
