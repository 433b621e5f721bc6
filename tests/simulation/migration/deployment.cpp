#include "simulation/migration/deployment.hpp"

#include <fmt/format.h>

namespace tailrace::simulation {
namespace {

constexpr const char* operator_name = "migrate";

bool is_step(const Call& call) {
  if (call.service != "DynamoDB" || call.operation == "GetItem" || call.operation == "Scan" ||
      call.operation == "Query" || call.operation == "DescribeTable") {
    return false;
  }
  return call.caller == operator_name || call.operation == "UpdateTable" || call.operation == "TransactWriteItems" ||
         call.request.body.contains("Migration3.");
}

Task<> carry_out(const Deployment::Planner& plan, fleet::Tables& tables) {
  const admin::MigrationSteps planned = co_await plan(tables);
  for (const admin::MigrationSteps::Step& step : planned.steps) co_await step.run();
}

}  // namespace

Deployment::Deployment(Duration pace, std::optional<Mishap> mishap)
    : pace_(pace), patience_(1000 * pace), mishap_(mishap) {
  Settings& settings = fleet.settings;
  settings.discovery_interval = settings.assignment_interval = pace;
  settings.failover_time = settings.lock_duration = settings.handoff_timeout = 4 * pace;
  settings.report_interval = 2 * pace;
  settings.shard_sync_interval = settings.cleanup_interval = 12 * pace;
  settings.idle_time = std::min<Duration>(pace, 4min);
  settings.strategy = AssignmentStrategy::lease_count;
  fleet.on_call = [this](const Call& call) { intercept(call); };
}

void Deployment::intercept(const Call& call) {
  if (!is_step(call)) return;
  steps.emplace_back(call.operation);
  if (on_operator_step && call.caller == operator_name) on_operator_step(*operator_);
  if (!mishap_ || mishap_->step != steps.size() - 1) return;
  const std::string writer(call.caller);
  fleet.troubles.push_back({.fault = mishap_->fault, .worker = writer, .times = 1});
  if (!mishap_->crash) return;
  fleet.cloud.world.after({}, [this, writer] { writer == operator_name ? operator_->crash() : fleet.crash(writer); });
}

void Deployment::tick() {
  for (const std::string& id : wanted_) {
    if (fleet.find(id) == nullptr) fleet.start(id);
  }
  fleet.produce_everywhere();
  fleet.run_for(pace_);
}

void Deployment::run_for(Duration duration) {
  for (const Duration end = fleet.cloud.world.now() + duration; fleet.cloud.world.now() < end;) tick();
}

void Deployment::run_until(std::string_view what, const std::function<bool()>& done) {
  for (const Duration deadline = fleet.cloud.world.now() + patience_; !done(); tick()) {
    if (fleet.cloud.world.now() >= deadline) throw Violation(fmt::format("gave up waiting for {}", what));
  }
}

void Deployment::run_until_status(std::string_view status) {
  run_until(status, [&] { return audit.statuses.back() == status; });
}

void Deployment::run_until_version(std::string_view version) {
  run_until(version, [&] { return audit.versions.back() == version; });
}

void Deployment::redeploy(const std::string& id) {
  wanted_.erase(id);
  if (Member* member = fleet.find(id)) member->request_stop();
  run_until(id + " to stop", [&] { return fleet.find(id) == nullptr; });
  wanted_.insert(id);
  tick();
}

void Deployment::deploy() {
  for (const char* id : {"a", "b"}) redeploy(id);
}

void Deployment::stop_all() {
  for (const std::string& id : std::exchange(wanted_, {})) {
    if (Member* member = fleet.find(id)) member->request_stop();
  }
  run_until("the fleet to stop", [&] { return fleet.running().empty(); });
}

void Deployment::crash_all() {
  for (const std::string& id : std::exchange(wanted_, {})) fleet.crash(id);
}

void Deployment::operate(const Planner& plan) {
  run_until("the command to succeed", [&] { return try_to_operate(plan); });
}

bool Deployment::try_to_operate(const Planner& plan) {
  Process process = fleet.cloud.process(operator_name);
  operator_ = &process;
  aws::Client client(process, {.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }},
                     aws::dynamodb);
  fleet::Tables tables(client, Fleet::table_name, fleet.settings);
  std::optional<Result<>> outcome;
  const ScopeGuard end_first([&process] { process.crash(); });
  process.spawn(keep_outcome(carry_out(plan, tables), outcome));
  fleet.cloud.world.run_until([&] { return outcome || process.crashed(); }, patience_);
  return outcome && outcome->has_value();
}

}  // namespace tailrace::simulation
