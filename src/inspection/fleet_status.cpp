#include "inspection/fleet_status.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "coordination/admission.hpp"
#include "kinesis/records_reply.hpp"
#include "runtime/task_group.hpp"

namespace tailrace::inspection {
namespace {

using metadata::Lease;

constexpr size_t concurrent_reads = 8;

Task<std::optional<Duration>> measure_lag(kinesis::Stream& stream, const Lease& lease) {
  if (lease.finished()) co_return Duration{};
  // Java stores no time for these two.
  if (!lease.started() && !lease.start_at && lease.checkpoint != Position::trim_horizon()) co_return std::nullopt;

  // The checkpoint's own record comes first, and may have more of its aggregate unread.
  const std::string iterator =
      co_await stream.shard_iterator(lease.key, kinesis::cursor_after(lease.checkpoint, lease.start_at));
  HttpResponse response = co_await stream.get_records(iterator, 2);
  const kinesis::RecordsReply reply =
      kinesis::decode_records_reply(std::move(response.body), {.after = lease.checkpoint});
  if (reply.records.empty()) co_return std::chrono::milliseconds(reply.millis_behind_latest);
  co_return std::max<Duration>(stream.client().service_time() - reply.records.front().arrival_time(), {});
}

Task<> add_lag(kinesis::Stream& stream, const Lease& lease, FleetStatus& status) {
  const auto lag = co_await attempt(measure_lag(stream, lease));
  if (lag && *lag) status.lag[lease.key] = **lag;
  if (!lag && lag.error().code() != Errc::throttled)
    status.problems.push_back(fmt::format("{} cannot be read: {}", lease.key, lag.error().what()));
}

std::vector<std::string> find_problems(const FleetStatus& status, Duration report_interval) {
  const metadata::TableContents& table = status.table;
  std::vector<std::string> problems;
  if (!status.leader() && table.version && has_assigning_leader(table.version->state))
    problems.emplace_back("there is no leader, so no lease can be assigned; start a worker");
  for (const auto& [key, problem] : table.malformed) problems.push_back(problem);
  for (const Lease& lease : table.leases) {
    if (lease.finished() || table.waits_for_parent(lease)) continue;
    const metadata::WorkerReport* report = table.find_worker(lease.holder());
    const bool should_report = table.version && has_reports(table.version->state);
    if (lease.holder().empty()) {
      problems.push_back(
          fmt::format("{} has no owner; if that lasts, start a worker or raise maxLeasesForWorker", lease.key));
    } else if (should_report && report != nullptr && !report->active(status.time, report_interval)) {
      problems.push_back(
          fmt::format("{} is held by {}, which has stopped reporting; check that worker", lease.key, report->id));
    }
  }
  return problems;
}

}  // namespace

std::optional<std::string> FleetStatus::leader() const {
  if (!table.lock || table.lock->released) return std::nullopt;
  return table.lock->owner;
}

Task<FleetStatus> inspect(metadata::Tables& tables, aws::Client& kinesis, std::string stream,
                          Duration report_interval) {
  co_await tables.detect_layout();
  FleetStatus status{.table = co_await tables.scan()};
  status.single_table = tables.is_single();
  status.time = kinesis.runtime().wall_time();
  status.problems = find_problems(status, report_interval);

  if (stream.empty()) stream = coordination::stream_arn_in(status.table);
  if (stream.empty() && status.table.streams.size() == 1) stream = status.table.streams.front();
  if (stream.empty()) co_return status;
  kinesis::Stream source(kinesis, stream);
  status.stream = source.name();
  co_await for_each_concurrently(kinesis.runtime(), status.table.leases, concurrent_reads,
                                 [&](const Lease& lease) { return add_lag(source, lease, status); });
  co_return status;
}

}  // namespace tailrace::inspection
