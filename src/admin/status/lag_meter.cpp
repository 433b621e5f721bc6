#include "admin/status/lag_meter.hpp"

#include <algorithm>
#include <utility>

#include "base/runtime/task_group.hpp"

namespace tailrace::admin {
namespace {

using fleet::Lease;

constexpr size_t concurrent_shards = 32;
/// Between two measurements of a shard. It serves 50 reads in this time.
constexpr Duration least_interval = 10s;
/// More than one is needed only to cross an empty stretch, or when throttled.
constexpr int most_reads = 5;
constexpr Duration pause_between_reads = 500ms;

std::unique_ptr<source::ShardScanner> scan_after(source::Stream& stream, const Lease& lease,
                                                 std::optional<WallTime> from) {
  const source::Shard shard{.id = lease.shard_id(), .range = lease.range.value_or(source::KeyRange{})};
  return stream.open_scanner({.shard = shard, .after = lease.checkpoint, .from = from});
}

}  // namespace

bool has_known_place(const Lease& lease) {
  return lease.started() || lease.start_at || lease.checkpoint == Position::trim_horizon();
}

std::vector<LagMeter::Due> LagMeter::searches_due(const Observation& seen) {
  std::map<std::string, Search> earlier = std::exchange(searches_, {});
  std::vector<Due> due;
  for (const ListedStream& stream : seen.streams) {
    if (stream.shards.empty()) continue;
    for (const Lease& lease : stream.leases_in(seen.table)) {
      if (lease.finished()) continue;
      Search& search = searches_[lease.key] = std::move(earlier[lease.key]);
      if (search.checkpoint != lease.checkpoint || search.start_at != lease.start_at)
        search = {lease.checkpoint, lease.start_at, search.read_at, std::move(search.lag)};
      if (!search.scanner) search.stream = stream.opened;
      const bool is_settled = search.oldest_unread || search.shard_ended;
      if (!is_settled && (search.crossing || search.read_at + least_interval <= runtime_.now()))
        due.push_back({&lease, &search});
    }
  }
  std::ranges::stable_sort(due, {}, [](const Due& each) { return each.search->read_at; });
  return due;
}

Task<> LagMeter::read_once(const Lease& lease, Search& search) {
  int limit = 1;
  if (!search.scanner) {
    search.scanner = scan_after(*search.stream, lease, lease.started() ? std::nullopt : lease.start_at);
    search.skipped_ahead = false;
    // The checkpoint's own record comes first, since more of its aggregate may be unread.
    if (lease.started() && lease.checkpoint.sub_sequence_number() >= 0) limit = 2;
  }
  const source::Page page = co_await search.scanner->next(limit);
  search.shard_ended = page.ends_shard;
  search.lag = {{}, lease.checkpoint};
  if (!page.records.empty()) {
    search.oldest_unread = page.records.front().arrival_time();
    search.lag->exact = has_known_place(lease);
  } else if (!page.ends_shard) {
    search.lag = {{page.lag, page.caught_up}, lease.checkpoint};
    // An idle shard's checkpoint can be days old, and each read crosses only a little of that. Our workers store the
    // time that they have read to, so the search can go on from there.
    if (page.caught_up || page.stored_records > 0 || search.skipped_ahead) co_return;
    if (!lease.held_natively() || !lease.read_to || catalog_.service_time() - *lease.read_to >= page.lag) co_return;
    search.scanner = scan_after(*search.stream, lease, lease.read_to);
    search.skipped_ahead = true;
  }
}

Task<> LagMeter::continue_search(const Lease& lease, Search& search, Instant deadline) {
  bool has_read = false;
  for (int reads = 0; reads < most_reads && runtime_.now() < deadline; ++reads) {
    if (reads > 0) co_await runtime_.sleep(pause_between_reads);
    const Duration bound = search.lag.value_or(MeasuredLag{}).behind;
    const Result<> result = co_await attempt(read_once(lease, search));
    search.read_at = runtime_.now();
    search.failure.reset();
    const bool found = result && (search.lag->exact || search.oldest_unread);
    search.crossing = result && !found && search.lag->behind < bound;
    if (found) break;
    has_read |= result.has_value();
    if (result) continue;
    if (result.error().code() == Errc::throttled) {
      // If no read of this round gets through, the lag from an earlier round must not be shown as current.
      if (!has_read) search.failure = result.error();
      continue;
    }
    search.scanner.reset();
    search.failure = result.error();
    if (!aws::is_transient(result.error()) && result.error().service_code() != "ExpiredIteratorException") break;
  }
}

Task<> LagMeter::measure(Observation& seen, Instant deadline) {
  const std::vector<Due> due = searches_due(seen);
  co_await for_each_concurrently(runtime_, due, concurrent_shards,
                                 [&](const Due& each) { return continue_search(*each.lease, *each.search, deadline); });
  for (auto& [key, search] : searches_) {
    if (search.oldest_unread) search.lag->behind = std::max(seen.time - *search.oldest_unread, 0ms);
    if (search.failure) {
      seen.read_failures.emplace(key, *search.failure);
    } else if (search.lag) {
      seen.lags[key] = *search.lag;
    }
  }
  for (const Lease& lease : seen.table.leases) {
    if (lease.finished()) seen.lags[lease.key] = {{}, lease.checkpoint};
  }
}

}  // namespace tailrace::admin
