#pragma once

#include <functional>
#include <optional>
#include <string>

#include "admin/migration/operations.hpp"
#include "simulation/migration/audit.hpp"

namespace tailrace::simulation {

/// What befalls one step of a migration.
struct Mishap {
  /// Counts the writes that belong to a migration, from 0.
  size_t step = 0;
  Fault fault = Fault::none;
  /// The writer dies as soon as it has sent the request.
  bool crash = false;
};

/// A fleet under traffic, with an operator who deploys it, restarts what crashes, and runs `tailrace migrate`.
/// Any method that lets time pass may throw a Violation.
class Deployment {
 public:
  using Planner = std::function<Task<admin::MigrationSteps>(fleet::Tables&)>;

  /// Every interval but the bakes is stretched to a small multiple of `pace`.
  Deployment(Duration pace, std::optional<Mishap> mishap);

  /// Replaces each worker in turn by one with the fleet's present settings.
  void deploy();
  void redeploy(const std::string& id);
  /// Plans the command and carries it out, again after a crash or a refusal.
  void operate(const Planner& plan);
  /// The same once. Returns whether it succeeded.
  bool try_to_operate(const Planner& plan);
  /// Ends every worker, until the next deployment.
  void stop_all();
  void crash_all();

  void run_for(Duration duration);
  void run_until(std::string_view what, const std::function<bool()>& done);
  void run_until_status(std::string_view status);
  void run_until_version(std::string_view version);
  void come_to_rest() { fleet.expect_rest_within(patience_); }

  Fleet fleet{1, 3};
  MigrationAudit audit{fleet};
  /// The operations of the migrations' writes so far.
  std::vector<std::string> steps;
  /// Called as the operator's process sends each of those.
  std::function<void(Process&)> on_operator_step;

 private:
  void intercept(const Call& call);
  void tick();

  Duration pace_;
  Duration patience_;
  std::optional<Mishap> mishap_;
  std::set<std::string> wanted_;
  Process* operator_ = nullptr;
};

}  // namespace tailrace::simulation
