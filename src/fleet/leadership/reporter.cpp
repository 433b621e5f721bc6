#include "fleet/leadership/reporter.hpp"

#include "fleet/migration/layout.hpp"

namespace tailrace::fleet {
namespace {

/// As in KCL.
constexpr size_t samples_kept = 10;
constexpr aws::RetryPolicy briefly{.attempts = 2, .attempt_timeout = 1s};

}  // namespace

Task<> Reporter::report(aws::RetryPolicy retry) {
  // A leader notices a report only by a change in its time.
  const int64_t now = epoch_millis(context_.service_time()) / 1000;
  report_.time = report_.time >= now && report_.time < now + 10 ? report_.time + 1 : now;
  home_ = &context_.tables.report_home();
  return scope_.measure("", migration::outliving_cleanup(context_.tables, home_->put_report(report_, retry)));
}

Task<> Reporter::take_sample() {
  if (context_.settings.disable_worker_metrics) co_return;
  const std::optional<double> cpu = co_await meter_.sample();
  if (cpu) report_.cpu.push_back(*cpu);
  if (report_.cpu.size() > samples_kept) report_.cpu.erase(report_.cpu.begin());
}

void Reporter::hurry() {
  hurried_ = true;
  changed_.notify();
}

Task<> Reporter::run() {
  Runtime& runtime = context_.runtime;
  co_await take_sample();
  for (Instant due = runtime.now() + context_.settings.report_interval;;) {
    co_await runtime.sleep(std::min<Duration>(1s, context_.settings.report_interval));
    if (!co_await changed_.until([this] { return hurried_ || home_ != &context_.tables.report_home(); }, due) ||
        runtime.now() >= due) {
      due = runtime.now() + context_.settings.report_interval;
      co_await take_sample();
    }
    hurried_ = false;
    if (!co_await try_step(context_.log, "report to the fleet", report(briefly))) hurried_ = true;
  }
}

void Reporter::accept_leases(bool accept) {
  if (!stopping_ && std::exchange(report_.takes_leases, accept) != accept) hurry();
}

Task<> Reporter::announce_stop() {
  stopping_ = true;
  report_.takes_leases = false;
  return report(briefly);
}

Task<> Reporter::withdraw() {
  if (home_ != nullptr) co_await home_->delete_report(report_, briefly);
}

}  // namespace tailrace::fleet
