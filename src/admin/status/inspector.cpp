#include "admin/status/inspector.hpp"

#include <algorithm>

#include "base/runtime/task_group.hpp"

namespace tailrace::inspection {
namespace {

/// DescribeStreamSummary serves 20 calls a second to the whole account.
constexpr size_t concurrent_streams = 2;
constexpr Duration description_life = 2min;
constexpr Duration listing_life = 30s;
constexpr Duration listing_life_while_resharding = 5s;
constexpr size_t items_per_interval = 500;

}  // namespace

Inspector::Inspector(fleet::Tables& tables, aws::Client& kinesis, const Settings& settings, InspectionOptions options)
    : tables_(tables),
      kinesis_(kinesis),
      runtime_(kinesis.runtime()),
      settings_(settings),
      options_(std::move(options)),
      lag_meter_(kinesis) {}

Task<> Inspector::list(Listed& listed) {
  kinesis::Stream source(kinesis_, listed.stream.address);
  if (listed.described_at + description_life <= runtime_.now()) {
    listed.stream.retention = (co_await source.describe()).retention;
    listed.described_at = runtime_.now();
  }
  listed.stream.shards = co_await list_shards(source);
  std::ranges::sort(listed.stream.shards, {}, &kinesis::Shard::id);
}

Task<> Inspector::add_streams(FleetStatus& status) {
  std::map<std::string, Listed> wanted;
  for (const StreamRef& stream : streams_of(status.table, options_.stream, kinesis_.region())) {
    const auto known = streams_.find(stream.id);
    const bool is_same = known != streams_.end() && known->second.stream.address == stream.address;
    wanted[stream.id] = is_same ? std::move(known->second) : Listed{{stream}};
  }
  streams_ = std::move(wanted);

  const auto refresh = [&](std::pair<const std::string, Listed>& entry) -> Task<> {
    Listed& listed = entry.second;
    const bool soon =
        listed.stream.failure || std::ranges::any_of(listed.stream.leases_in(status.table), &fleet::Lease::finished);
    const Instant due = listed.listed_at + (soon ? listing_life_while_resharding : listing_life);
    if (listed.stream.address.empty() || runtime_.now() < due) co_return;
    const Result<> result = co_await attempt(list(listed));
    listed.listed_at = runtime_.now();
    listed.stream.failure.reset();
    if (result) co_return;
    if (result.error().code() == Errc::invalid_argument && !options_.stream.empty()) throw result.error();
    listed.stream.failure = result.error();
    listed.stream.shards.clear();
  };
  co_await for_each_concurrently(runtime_, streams_, concurrent_streams, refresh);
  for (const auto& [id, listed] : streams_) status.streams.push_back(listed.stream);
}

Task<FleetStatus> Inspector::look(Duration time_for_lag) {
  if (!scanned_at_) co_await tables_.detect_layout();
  const Instant began = runtime_.now();
  scanned_at_ = began;
  FleetStatus status{.table = co_await tables_.scan()};
  const Instant ended = runtime_.now();
  items_scanned_ = status.table.leases.size() + status.table.workers.size();
  status.single_table = tables_.is_single();
  status.time = tables_.client().service_time();

  co_await add_streams(status);
  co_await lag_meter_.measure(status, runtime_.now() + time_for_lag);
  status.problems = diagnosis_.update(find_symptoms(status, settings_, options_.stall_time), began, ended);
  status.undecided = diagnosis_.undecided();
  co_return status;
}

// Two of these see every lease of a small fleet renewed. A large table costs more to scan, and is scanned less often.
Task<> Inspector::rest() {
  const auto size = static_cast<int64_t>(std::clamp<size_t>(items_scanned_ / items_per_interval, 1, 6));
  const Duration interval = std::min<Duration>(settings_.failover_time * 9 / 50, 5s) * size;
  co_await runtime_.sleep(scanned_at_.value_or(runtime_.now()) + interval - runtime_.now());
  co_await tables_.wait_for_turn_to_scan();
}

Task<FleetStatus> Inspector::conclude(std::function<void(const FleetStatus&)> on_wait) {
  FleetStatus status = co_await look();
  while (status.undecided > 0) {
    if (on_wait) on_wait(status);
    co_await rest();
    // Each shard has had its read, and only the slow ones need another.
    status = co_await look(settings_.failover_time / 5);
  }
  co_return status;
}

}  // namespace tailrace::inspection
