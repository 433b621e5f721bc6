#pragma once

#include "fleet/context.hpp"
#include "fleet/leadership/cpu_meter.hpp"

namespace tailrace::fleet {

/// Keeps this worker's report fresh. A leader assigns leases only to workers with a recent report.
class WorkerMetricsReporter {
 public:
  explicit WorkerMetricsReporter(const Context& context)
      : context_(context),
        meter_(context.runtime),
        report_{.id = context.worker_id},
        scope_(context.worker_scope("WorkerMetricStatsReporter")),
        changed_(context.runtime) {}

  Task<> report(aws::RetryPolicy retry = {});
  Task<> run();
  /// Makes `run` report before the interval is over.
  void report_soon();
  /// Makes `run` report at once if reports now belong in another table.
  void note_layout_read() { changed_.notify(); }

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
  bool report_wanted_ = false;
  bool stopping_ = false;
  Signal changed_;
};

}  // namespace tailrace::fleet
