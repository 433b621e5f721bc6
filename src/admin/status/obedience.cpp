#include "admin/status/obedience.hpp"

#include <fmt/format.h>

namespace tailrace::admin {
namespace {

std::string describe_deaf_worker(const std::string& id, bool is_native) {
  return fmt::format("'{}' is a {} worker, which takes no orders through the lease table", id,
                     is_native ? "Tailrace 0.1.0" : "Java KCL");
}

}  // namespace

std::optional<std::string> why_holder_ignores_orders(const fleet::TableContents& table, const fleet::Lease& lease) {
  if (lease.holder().empty()) return std::nullopt;
  // A lease that has only just been assigned has no tenure yet. And Java can take over the id of one of our workers.
  const fleet::WorkerReport* report = table.find_worker(lease.holder());
  // A worker of ours that has left can still be named by a lease that it never took up. In KCL 3.x, a live one reports.
  if (report == nullptr && has_assigning_leader(table.client_version()) && !table.stamp.stream.empty())
    return std::nullopt;
  if (report != nullptr ? report->follows_orders : lease.holder_follows_orders()) return std::nullopt;
  return "its holder " +
         describe_deaf_worker(lease.holder(), report != nullptr ? report->native : lease.held_natively());
}

std::optional<std::string> why_fleet_ignores_orders(const fleet::TableContents& table, WallTime now,
                                                    const Settings& settings) {
  for (const fleet::WorkerReport& report : table.workers) {
    if (report.active(now, settings.report_interval) && !report.follows_orders)
      return describe_deaf_worker(report.id, report.native);
  }
  for (const fleet::Lease& lease : table.leases) {
    if (why_holder_ignores_orders(table, lease)) return describe_deaf_worker(lease.holder(), lease.held_natively());
  }
  return std::nullopt;
}

}  // namespace tailrace::admin
