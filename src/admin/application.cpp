// The operator's tools, which work on a fleet from outside: its status, its checkpoints and its migrations, each in a
// subfolder, and the doctor. Those are coroutines on `Runtime`, so they run in the simulator. This file is the public,
// blocking face of the first three: it gives each call an event loop, and turns that on the caller's thread.
#include <filesystem>
#include <ranges>

#include "admin/checkpoints/backup.hpp"
#include "admin/checkpoints/editor.hpp"
#include "admin/checkpoints/pause.hpp"
#include "admin/checkpoints/skip.hpp"
#include "admin/migration/operations.hpp"
#include "admin/session.hpp"
#include "admin/status/status_reader.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/migration/layout.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::admin {
namespace {

/// How long a migration's plan may be applied without being made again.
constexpr Duration migration_plan_life = 1s;

struct ApplicationConfig {
  std::string application;
  SessionConfig session;
};

struct Session : AccountSession {
  explicit Session(const ApplicationConfig& given)
      : AccountSession(given.session), tables(dynamodb, given.application, config.settings) {}

  fleet::Tables tables;
};

std::vector<std::string> descriptions_of(const MigrationSteps& plan) {
  return plan.steps | std::views::transform(&MigrationSteps::Step::description) | std::ranges::to<std::vector>();
}

}  // namespace

struct Application::Config : ApplicationConfig {};

struct StatusMonitor::State : Session {
  State(const ApplicationConfig& given, const StatusOptions& options)
      : Session(given), reader(tables, *catalog, config.settings, options) {}

  StatusReader reader;
};

StatusMonitor::StatusMonitor(std::unique_ptr<State> state) : state_(std::move(state)) {}
StatusMonitor::StatusMonitor(StatusMonitor&&) noexcept = default;
StatusMonitor& StatusMonitor::operator=(StatusMonitor&&) noexcept = default;
StatusMonitor::~StatusMonitor() = default;

std::optional<FleetStatus> StatusMonitor::next(const std::stop_token& stop) {
  std::optional<FleetStatus> status;
  const auto read = [&]() -> Task<> { status = co_await state_->reader.next(); };
  if (!stop.stop_requested()) state_->loop.run(race(state_->loop, read(), wait_for_stop(state_->loop, stop)));
  return status;
}

struct CheckpointPlan::State : Session {
  using Session::Session;

  CheckpointEditor editor{tables, *catalog, config.settings, config.log};
};

CheckpointPlan::CheckpointPlan(std::unique_ptr<State> state) : state_(std::move(state)) {}
CheckpointPlan::CheckpointPlan(CheckpointPlan&&) noexcept = default;
CheckpointPlan& CheckpointPlan::operator=(CheckpointPlan&&) noexcept = default;
CheckpointPlan::~CheckpointPlan() = default;

std::vector<CheckpointChange> CheckpointPlan::changes() const {
  return state_->editor.edits() | std::views::transform(&Edit::summary) | std::ranges::to<std::vector>();
}

const std::string& CheckpointPlan::table() const { return state_->tables.name(); }

bool CheckpointPlan::creates_table() const { return state_->editor.creates_table(); }

bool CheckpointPlan::is_live() const { return state_->editor.is_live(); }

std::optional<std::string> CheckpointPlan::apply(const std::string& backup) {
  return state_->loop.run(state_->editor.apply(backup));
}

struct SkipPlan::State : Session {
  using Session::Session;

  RecordSkipper skipper{tables, *catalog, config.settings, config.log};
};

SkipPlan::SkipPlan(std::unique_ptr<State> state) : state_(std::move(state)) {}
SkipPlan::SkipPlan(SkipPlan&&) noexcept = default;
SkipPlan& SkipPlan::operator=(SkipPlan&&) noexcept = default;
SkipPlan::~SkipPlan() = default;

const std::string& SkipPlan::lease_key() const { return state_->skipper.lease_key(); }

const std::vector<SkippedRecord>& SkipPlan::records() const { return state_->skipper.records(); }

std::optional<std::string> SkipPlan::apply(const std::string& place) {
  if (records().empty()) return std::nullopt;
  State& state = *state_;
  std::filesystem::path address = place.empty() ? state.config.settings.dead_letters : place;
  if (std::error_code unreadable; address.empty() || std::filesystem::is_directory(address, unreadable))
    address /= dated_name(state.tables.name(), "skipped", state.dynamodb.service_time(), "jsonl");
  source::DeadLetterPlace letters(state.loop, address, [&state] { return state.config.access; }, state.config.log);
  state.loop.run(state.skipper.apply(letters));
  return letters.address();
}

struct MigrationPlan::State : Session {
  using Planner = std::function<Task<MigrationSteps>(fleet::Tables&, const Settings&)>;

  State(const ApplicationConfig& given, Planner make_plan) : Session(given), planner(std::move(make_plan)) {}

  Planner planner;
  MigrationSteps plan = loop.run(planner(tables, config.settings));
  Instant fresh_until = loop.now() + migration_plan_life;
};

MigrationPlan::MigrationPlan(std::unique_ptr<State> state) : state_(std::move(state)) {}
MigrationPlan::MigrationPlan(MigrationPlan&&) noexcept = default;
MigrationPlan& MigrationPlan::operator=(MigrationPlan&&) noexcept = default;
MigrationPlan::~MigrationPlan() = default;

std::vector<std::string> MigrationPlan::steps() const { return descriptions_of(state_->plan); }

std::string MigrationPlan::advice() const { return state_->plan.advice; }

void MigrationPlan::apply(const std::function<void(const std::string&)>& on_done) {
  State& state = *state_;
  // The safety checks are made while planning, and some steps delete without a condition. So a plan that was kept,
  // say while someone rolled the upgrade forward, or that has been applied before, must pass those checks again.
  if (state.loop.now() > std::exchange(state.fresh_until, Instant::min())) {
    MigrationSteps fresh = state.loop.run(state.planner(state.tables, state.config.settings));
    if (descriptions_of(fresh) != steps())
      throw Error(Errc::conflict, "the tables have changed since the plan was made", "make a new plan");
    state.plan = std::move(fresh);
  }
  for (const MigrationSteps::Step& step : state.plan.steps) {
    state.loop.run(step.run());
    if (on_done) on_done(step.description);
  }
}

Application::Application(const ApplicationOptions& options) {
  config_ = std::make_shared<Config>(ApplicationConfig{options.name, {options.aws, options.settings, options.log}});
}

FleetStatus Application::status(const StatusOptions& options,
                                const std::function<void(const FleetStatus&)>& on_progress) const {
  StatusMonitor::State state(*config_, options);
  return state.loop.run(state.reader.read_until_decided(on_progress));
}

StatusMonitor Application::monitor(const StatusOptions& options) const {
  return StatusMonitor(std::make_unique<StatusMonitor::State>(*config_, options));
}

std::string Application::export_checkpoints(const std::string& stream) const {
  Session session(*config_);
  // The leases are the same under any layout, so they can be saved even from tables that contradict each other.
  const fleet::TableContents table = session.loop.run(fleet::read_tables(session.tables));
  return admin::export_checkpoints(table, streams_of(table, stream, *session.catalog), config_->application,
                                   session.dynamodb.service_time());
}

CheckpointPlan Application::plan_import(std::string_view text, const ImportOptions& options) const {
  CheckpointFile file = read_checkpoints(text, options.name);
  auto state = std::make_unique<CheckpointPlan::State>(*config_);
  state->loop.run(state->editor.plan_import(std::move(file), options.stream));
  return CheckpointPlan(std::move(state));
}

CheckpointPlan Application::plan_reset(const ResetOptions& options) const {
  auto state = std::make_unique<CheckpointPlan::State>(*config_);
  state->loop.run(state->editor.plan_reset(options));
  return CheckpointPlan(std::move(state));
}

SkipPlan Application::plan_skip(const SkipOptions& options) const {
  auto state = std::make_unique<SkipPlan::State>(*config_);
  state->loop.run(state->skipper.plan(options));
  return SkipPlan(std::move(state));
}

std::vector<std::string> Application::pause(const ShardSelection& selection) const {
  Session session(*config_);
  return session.loop.run(
      pause_shards(session.tables, *session.catalog, session.config.settings, session.config.log, selection));
}

std::vector<std::string> Application::resume(const ShardSelection& selection) const {
  Session session(*config_);
  return session.loop.run(
      resume_shards(session.tables, *session.catalog, session.config.settings, session.config.log, selection));
}

MigrationStatus Application::migration_status() const {
  Session session(*config_);
  return session.loop.run(read_migration_status(session.tables, session.config.settings));
}

MigrationPlan Application::plan_rollback(const RollbackOptions& options) const {
  const auto planner = [options](fleet::Tables& tables, const Settings& settings) {
    return admin::plan_rollback(tables, settings, options.to_kcl_2x);
  };
  return MigrationPlan(std::make_unique<MigrationPlan::State>(*config_, planner));
}

MigrationPlan Application::plan_roll_forward() const {
  return MigrationPlan(std::make_unique<MigrationPlan::State>(*config_, admin::plan_roll_forward));
}

MigrationPlan Application::plan_cleanup() const {
  return MigrationPlan(std::make_unique<MigrationPlan::State>(*config_, admin::plan_cleanup));
}

}  // namespace tailrace::admin
