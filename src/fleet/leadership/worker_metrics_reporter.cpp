#include "fleet/leadership/worker_metrics_reporter.hpp"

#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

/// As in KCL.
constexpr size_t samples_kept = 10;
constexpr aws::RetryPolicy quick_retry{.attempts = 2, .attempt_timeout = 1s};

}  // namespace

Task<> WorkerMetricsReporter::report(aws::RetryPolicy retry) {
  // Our leader notices a new report only by a change in its time, which is in whole seconds. So a second report within
  // one second is dated a little ahead.
  const int64_t now = epoch_millis(context_.service_time()) / 1000;
  report_.time = report_.time >= now && report_.time < now + 10 ? report_.time + 1 : now;
  home_ = &context_.tables.report_home();
  return scope_.measure("", context_.tables.allow_for_deleted_tables(home_->put_report(report_, retry)));
}

Task<> WorkerMetricsReporter::take_sample() {
  if (context_.settings.disable_worker_metrics) co_return;
  const std::optional<double> cpu = co_await meter_.sample();
  if (cpu) report_.cpu.push_back(*cpu);
  if (report_.cpu.size() > samples_kept) report_.cpu.erase(report_.cpu.begin());
}

void WorkerMetricsReporter::report_soon() {
  report_wanted_ = true;
  changed_.notify();
}

Task<> WorkerMetricsReporter::run() {
  Runtime& runtime = context_.runtime;
  co_await take_sample();
  for (Instant due = runtime.now() + context_.settings.report_interval;;) {
    co_await runtime.sleep(std::min<Duration>(1s, context_.settings.report_interval));
    if (!co_await changed_.until([this] { return report_wanted_ || home_ != &context_.tables.report_home(); }, due) ||
        runtime.now() >= due) {
      due = runtime.now() + context_.settings.report_interval;
      co_await take_sample();
    }
    report_wanted_ = false;
    if (!co_await try_step(context_.log, "report to the fleet", report(quick_retry))) report_wanted_ = true;
  }
}

void WorkerMetricsReporter::accept_leases(bool accept) {
  if (!stopping_ && std::exchange(report_.takes_leases, accept) != accept) report_soon();
}

Task<> WorkerMetricsReporter::announce_stop() {
  stopping_ = true;
  report_.takes_leases = false;
  return report(quick_retry);
}

Task<> WorkerMetricsReporter::withdraw() {
  if (home_ != nullptr) co_await home_->delete_report(report_, quick_retry);
}

}  // namespace tailrace::fleet
