#pragma once

#include "fleet/context.hpp"
#include "fleet/leadership/cpu_meter.hpp"

namespace tailrace::fleet {

/// Keeps this worker's report fresh, which is how a leader knows that it wants leases.
class Reporter {
 public:
  explicit Reporter(const Context& context)
      : context_(context),
        meter_(context.runtime),
        report_{.id = context.worker_id},
        scope_(context.metrics, "WorkerMetricStatsReporter", {{"WorkerIdentifier", context.worker_id}}),
        changed_(context.runtime) {}

  Task<> report(aws::RetryPolicy retry = {});
  Task<> run();
  /// Has `run` report without waiting for its turn.
  void hurry();
  /// Has `run` report at once if reports now belong in another table.
  void follow_layout() { changed_.notify(); }

  /// Tells leaders whether to give this worker more.
  void accept_leases(bool accept);
  bool accepts_leases() const { return report_.takes_leases; }
  /// Tells leaders of either kind to give this worker nothing more.
  Task<> announce_stop();
  Task<> withdraw();

 private:
  Task<> take_sample();

  const Context& context_;
  CpuMeter meter_;
  WorkerReport report_;
  /// Where the last report went.
  CoordinatorStore* home_ = nullptr;
  cloudwatch::Scope scope_;
  bool hurried_ = false;
  bool stopping_ = false;
  Signal changed_;
};

}  // namespace tailrace::fleet
