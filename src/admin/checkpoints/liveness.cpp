#include "admin/checkpoints/liveness.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "admin/status/suspicions.hpp"

namespace tailrace::admin {
namespace {

using fleet::Lease;
using fleet::TableContents;
using fleet::WorkerReport;

/// The id of a worker that has written between the two scans. It is empty if the write does not say whose it was.
std::optional<std::string> find_writer(const TableContents& before, const TableContents& after) {
  if (after.lock && (!before.lock || before.lock->version != after.lock->version)) return after.lock->owner;
  for (const WorkerReport& report : after.workers) {
    const WorkerReport* earlier = before.find_worker(report.id);
    if (earlier == nullptr || earlier->time != report.time) return report.id;
  }
  for (const Lease& lease : after.leases) {
    const Lease* earlier = before.find_lease(lease.key);
    if (earlier == nullptr || earlier->counter != lease.counter) return lease.holder();
  }
  return after.leases.size() != before.leases.size() ? std::optional(std::string()) : std::nullopt;
}

}  // namespace

Duration silence_needed(const TableContents& table, WallTime now, const Settings& settings, bool paced) {
  const Duration between_reports = settings.report_interval + settings.failover_time;
  Duration needed{};
  for (const Lease& lease : table.leases) {
    if (!lease.holder().empty()) needed = std::max(needed, longest_silence(lease, table, settings));
  }
  // A worker without leases renews nothing. It shows itself by its next report. One of ours does so sooner, because it
  // takes the lock once that has expired.
  const Duration lock_duration = table.lock ? table.lock->duration : Duration{};
  if (table.lock && table.find_worker(table.lock->owner) == nullptr)
    needed = std::max(needed, std::min(lock_duration, between_reports));
  for (const WorkerReport& report : table.workers) {
    if (!report.active(now, settings.report_interval)) continue;
    const Duration age = std::max<Duration>(now - from_epoch_millis(report.time * 1000), {});
    const Duration by_report = std::max(between_reports - age, settings.failover_time);
    const Duration by_lock = report.native && !paced ? lock_duration + settings.failover_time / 2 : by_report;
    needed = std::max(needed, std::min(by_report, by_lock));
  }
  return needed;
}

Task<> expect_no_workers(fleet::Tables& tables, const TableContents& first, Instant until, const Settings& settings) {
  Runtime& runtime = tables.client().runtime();
  for (;;) {
    const Instant began = runtime.now();
    const TableContents table = co_await tables.scan();
    if (const std::optional<std::string> writer = find_writer(first, table)) {
      throw Error(Errc::conflict,
                  fmt::format("{} is alive and writing to table '{}', so nothing was changed",
                              writer->empty() ? "a worker" : fmt::format("the worker '{}'", *writer), tables.name()),
                  "stop every worker first");
    }
    if (began >= until) co_return;
    co_await runtime.sleep(std::min(settings.failover_time / 5, until - runtime.now()));
  }
}

}  // namespace tailrace::admin
