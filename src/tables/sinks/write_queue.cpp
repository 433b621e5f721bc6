#include "tables/sinks/write_queue.hpp"

#include <algorithm>
#include <ranges>

#include "base/bytes.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_writes_per_partition = 128;
constexpr size_t max_ready_partitions = 4096;
constexpr size_t max_hot_keys = 10;
constexpr Duration hot_key_memory = 1min;
constexpr Duration table_pause = 20ms;
constexpr Duration failure_warning_interval = 10s;
/// A lease can also end before it is due to, and nothing signals that, so its deadline is polled.
constexpr Duration lease_check_interval = 100ms;

/// Partition keys are often customers' ids, and metrics are read by more people than logs are.
std::string digest_of_key(std::string_view key) { return sha256(key).substr(0, 8); }

/// A write larger than the rate goes alone, and counts for as long as it takes to earn.
Instant release_time(Instant sent, Instant answered, uint32_t units, double rate) {
  return std::max(answered + 1s, sent + std::chrono::duration_cast<Duration>(units / rate * 1.0s));
}

}  // namespace

WriteQueue::WriteQueue(Runtime& runtime, Destination& destination, DeadLetters& dead_letters, Pacing pacing, Logger log)
    : runtime_(runtime),
      destination_(destination),
      traits_(destination.traits()),
      dead_letters_(dead_letters),
      pacing_(pacing),
      log_(std::move(log)),
      table_{.max_in_flight = traits_.max_requests},
      work_(runtime),
      progress_(runtime),
      tasks_(runtime) {
  if (!(pacing.partition_write_units_per_second >= 1) || !(pacing.table_write_units_per_second >= 1))
    throw Error(Errc::invalid_argument, "a partition and a table each need at least 1 write unit a second");
  tasks_.spawn(dispatch());
}

Task<> WriteQueue::room() {
  co_await progress_.until([this] { return ready_.size() < max_ready_partitions; });
}

Task<> WriteQueue::until_closed(const RecordGroup& group) {
  co_await progress_.until([&group] { return group.outcome.has_value(); });
}

void WriteQueue::add(const std::shared_ptr<RecordGroup>& group, std::vector<std::pair<SourceRecord, Route>> records) {
  using Sequence = std::pair<const Partition*, std::string_view>;
  std::map<Sequence, std::pair<Write*, std::string_view>> latest;
  std::vector<Partition*> touched;
  for (auto& [source, route] : records) {
    const auto [entry, is_new] = partitions_.try_emplace(std::move(route.partition));
    Partition& partition = entry->second;
    if (is_new) partition = {.key = entry->first, .limiter = {.max_in_flight = max_writes_per_partition}};
    auto& [write, coverage] = latest[{&partition, route.sequence}];
    if (write != nullptr && coverage == route.coverage) {
      write->superseded.push_back(write->source.record);
    } else {
      if (partition.waiting.empty()) touched.push_back(&partition);
      write = &partition.waiting.emplace_back(&partition);
      coverage = route.coverage;
      ++group->writes_left;
    }
    write->source = std::move(source);
    write->sequence = std::hash<std::string>{}(route.sequence);
    write->units = route.units;
    write->batchable = route.batchable;
  }
  for (Partition* partition : touched) reschedule(*partition);
  if (group->writes_left == 0) close(*group, {});
  work_.notify();
}

void WriteQueue::close(RecordGroup& group, const Result<>& outcome) {
  if (group.outcome) return;
  group.outcome = outcome;
  any_closed_early_ |= group.writes_left > 0;
  work_.notify();
  progress_.notify();
  if (auto tell = std::exchange(group.on_outcome, nullptr)) tell(outcome);
}

void WriteQueue::finish_write(RecordGroup& group) {
  if (--group.writes_left == 0) close(group, {});
}

Task<> WriteQueue::dispatch() {
  for (;;) {
    if (std::exchange(any_closed_early_, false)) drop_closed();
    release_due();
    for (Request request = next_request(); !request.empty(); request = next_request()) {
      ++in_flight_;
      tasks_.spawn(send(std::move(request)));
    }
    if (ready_.size() < max_ready_partitions) progress_.notify();
    co_await work_.wait(releases_.empty() ? Instant::max() : std::max(releases_.top().time, runtime_.now() + 1ms));
  }
}

void WriteQueue::drop_closed() {
  std::vector<Partition*> changed;
  for (Partition& partition : partitions_ | std::views::values) {
    const auto is_closed = [](const Write& write) { return write.source.group->outcome.has_value(); };
    if (partition.waiting.remove_if(is_closed) > 0) changed.push_back(&partition);
  }
  for (Partition* partition : changed) reschedule(*partition);
}

void WriteQueue::release_at(Instant time, Partition* partition, uint32_t units) {
  if (partition != nullptr) ++partition->references;
  releases_.push({time, partition, units});
}

void WriteQueue::release_due() {
  for (const Instant now = runtime_.now(); !releases_.empty() && releases_.top().time <= now;) {
    const Release due = releases_.top();
    releases_.pop();
    (due.partition != nullptr ? due.partition->limiter : table_).units -= due.units;
    if (due.partition == nullptr) continue;
    --due.partition->references;
    reschedule(*due.partition);
  }
}

bool WriteQueue::can_send(const Partition& partition) const {
  return !partition.waiting.empty() && partition.running.size() < partition.limiter.max_in_flight &&
         partition.limiter.has_room(partition.waiting.front().units, pacing_.partition_write_units_per_second) &&
         !std::ranges::contains(partition.running, partition.waiting.front().sequence) &&
         runtime_.now() >= partition.limiter.paused_until;
}

void WriteQueue::reschedule(Partition& partition) {
  if (partition.is_ready) return;
  if (can_send(partition)) {
    partition.is_ready = true;
    ++partition.references;
    ready_.push_back(&partition);
  } else if (!partition.waiting.empty()) {
    if (!partition.limiter.has_room(partition.waiting.front().units, pacing_.partition_write_units_per_second))
      note_hot(partition, "has reached its pace");
  } else if (partition.running.empty() && partition.references == 0) {
    partitions_.erase(std::string(partition.key));
  }
}

WriteQueue::Request WriteQueue::next_request() {
  Request request;
  if (in_flight_ >= table_.max_in_flight || runtime_.now() < table_.paused_until) return request;
  while (!ready_.empty() && request.size() < traits_.max_batch) {
    Partition& partition = *ready_.front();
    // Since it became ready, a write may have failed or a group been closed, so it is checked again.
    while (!partition.waiting.empty() && !is_wanted(*partition.waiting.front().source.group))
      partition.waiting.pop_front();
    if (can_send(partition)) {
      Write& write = partition.waiting.front();
      const bool joins = request.empty() || (write.batchable && request.front().batchable);
      if (!joins || !table_.has_room(write.units, pacing_.table_write_units_per_second)) break;
      table_.units += write.units;
      partition.limiter.units += write.units;
      partition.running.push_back(write.sequence);
      request.push_back(std::move(write));
      partition.waiting.pop_front();
    }
    ready_.pop_front();
    partition.is_ready = false;
    --partition.references;
    reschedule(partition);
  }
  return request;
}

Task<> WriteQueue::send(Request request) {
  const Instant sent_at = runtime_.now();
  try {
    co_await send_while_held(request);
  } catch (const Error& error) {
    note_failure(request, error);
  } catch (const std::exception& error) {
    note_failure(request, Error(Errc::io, error.what()));
  }

  const Instant now = runtime_.now();
  for (const Write& write : request) {
    release_at(release_time(sent_at, now, write.units, pacing_.partition_write_units_per_second), write.partition,
               write.units);
    release_at(release_time(sent_at, now, write.units, pacing_.table_write_units_per_second), nullptr, write.units);
    std::erase(write.partition->running, write.sequence);
    reschedule(*write.partition);
  }
  --in_flight_;
  work_.notify();
}

bool WriteQueue::is_wanted(RecordGroup& group) {
  if (!group.outcome && !group.is_held(runtime_.now())) {
    close(group,
          std::unexpected(Error(Errc::lease_lost, "this worker no longer holds the lease of " + group.shard.shard_id)));
  }
  return !group.outcome;
}

Task<> WriteQueue::send_while_held(Request& request) {
  bool is_answered = false;
  const auto write_if_wanted = [&]() -> Task<> {
    if (!std::ranges::all_of(request, [this](const Write& write) { return is_wanted(*write.source.group); })) co_return;
    co_await write_or_dead_letter(request);
    is_answered = true;
  };
  co_await race(runtime_, write_if_wanted(), until_a_lease_runs_out(request));
  // A request can mix shards, and those whose leases are still held need their writes sent again.
  if (is_answered) co_return;
  for (const Write& write : request | std::views::reverse) put_back(write);
}

Task<> WriteQueue::until_a_lease_runs_out(const Request& request) {
  for (;;) {
    const Instant now = runtime_.now();
    Instant next_check = now + lease_check_interval;
    for (const Write& write : request) {
      const RecordGroup& group = *write.source.group;
      if (group.held_until) next_check = std::min(next_check, group.held_until->load());
    }
    if (next_check <= now) co_return;
    co_await runtime_.sleep(next_check - now);
  }
}

Task<> WriteQueue::write_or_dead_letter(Request& request) {
  auto sources = request | std::views::transform(&Write::source) | std::ranges::to<std::vector>();
  const Result<std::vector<uint32_t>> units_used = co_await destination_.write(std::move(sources));
  if (units_used) {
    for (size_t i = 0; i < request.size(); ++i) note_success(request[i], (*units_used)[i]);
    co_return;
  }
  if (request.size() > 1) {
    // One bad record fails the whole request, which does not say which. So each is sent again by itself.
    for (Write& write : request | std::views::reverse) {
      write.batchable = false;
      put_back(write);
    }
    co_return;
  }
  Write refused = request.front();
  co_await dead_letters_.take(*refused.source.group, *refused.source.record, traits_.table, units_used.error());
  if (refused.superseded.empty()) co_return finish_write(*refused.source.group);
  refused.source.record = refused.superseded.back();
  refused.superseded.pop_back();
  put_back(std::move(refused));
}

void WriteQueue::put_back(Write write) {
  if (is_wanted(*write.source.group)) write.partition->waiting.push_front(std::move(write));
}

void WriteQueue::note_success(Write& write, uint32_t units_used) {
  Partition& partition = *write.partition;
  // What a large item costs is known only now.
  for (Limiter* limiter : {&partition.limiter, &table_}) limiter->units = limiter->units + units_used - write.units;
  write.units = units_used;
  partition.backoff.reset();
  partition.limiter.succeed(max_writes_per_partition);
  table_.succeed(traits_.max_requests);
  totals_.records_written += 1 + write.superseded.size();
  finish_write(*write.source.group);
}

void WriteQueue::note_failure(const Request& request, const Error& error) {
  const Instant now = runtime_.now();
  const bool throttled = error.code() == Errc::throttled;
  ++(throttled ? totals_.requests_throttled : totals_.requests_failed);
  table_.failing_since = std::min(table_.failing_since, now);
  bool is_new_round = false;
  for (const Write& write : request | std::views::reverse) {
    Partition& partition = *write.partition;
    Limiter& limiter = partition.limiter;
    limiter.failing_since = std::min(limiter.failing_since, now);
    if (!aws::is_transient(error) || now - std::min(limiter.failing_since, table_.failing_since) >= retry_limit)
      close(*write.source.group, std::unexpected(error));
    put_back(write);
    // Writes that were in flight together fail together. Only the first of them lengthens the pause.
    if (now < limiter.paused_until) continue;
    is_new_round = true;
    limiter.max_in_flight = 1;
    limiter.paused_until = now + partition.backoff.next(runtime_);
    release_at(limiter.paused_until, &partition, 0);
    // A throttled table refuses the only write of a cold key too, so only a key with a backlog counts as hot.
    if (throttled && partition.waiting.size() + partition.running.size() > 2) note_hot(partition, "is being throttled");
  }
  if (is_new_round) table_.max_in_flight /= 2;
  if (table_.max_in_flight == 0) {
    table_.max_in_flight = 1;
    table_.paused_until = now + table_pause;
    release_at(table_.paused_until, nullptr, 0);
  }
  if (!aws::is_transient(error) || now < next_failure_warning_) return;
  next_failure_warning_ = now + failure_warning_interval;
  log_.warning("a write to key '{:.200}' of table '{}' failed, and will be repeated: {}",
               request.front().partition->key, traits_.table, error.what());
}

WriteQueue::HotKey* WriteQueue::list_as_hot(const Partition& partition) {
  std::erase_if(hot_keys_, [now = runtime_.now()](const auto& each) { return each.second.reported_until <= now; });
  if (const auto known = hot_keys_.find(partition.key); known != hot_keys_.end()) return &known->second;
  const auto backlog = [this](const auto& hot) {
    const auto found = partitions_.find(hot.first);
    return found == partitions_.end() ? 0 : found->second.waiting.size();
  };
  if (hot_keys_.size() == max_hot_keys) {
    const auto coolest = std::ranges::min_element(hot_keys_, {}, backlog);
    if (partition.waiting.size() <= 2 * backlog(*coolest)) return nullptr;
    hot_keys_.erase(coolest);
  }
  return &hot_keys_[std::string(partition.key)];
}

void WriteQueue::note_hot(const Partition& partition, std::string_view why) {
  HotKey* hot = list_as_hot(partition);
  if (hot == nullptr) return;
  const Instant now = runtime_.now();
  hot->reported_until = now + hot_key_memory;
  // A stream of ever new hot keys must not flood the log. One that stays hot gets its turn, since only the log says
  // which key a digest stands for.
  if (now < next_hot_warning_ || std::exchange(hot->is_logged, true)) return;
  next_hot_warning_ = std::max(next_hot_warning_, now - (hot_key_memory / 2)) + (hot_key_memory / 20);
  log_.warning(
      "the hot key '{:.200}' of table '{}' {}, and its writes wait while other keys go on; the metrics show it as {}, "
      "and `tailrace keys analyze` suggests better keys",
      partition.key, traits_.table, why, digest_of_key(partition.key));
}

SinkStats WriteQueue::stats() const {
  SinkStats stats = totals_;
  const auto waiting = [](const Partition& partition) {
    uint64_t records = 0;
    for (const Write& write : partition.waiting) records += 1 + write.superseded.size();
    return records;
  };
  for (const Partition& partition : partitions_ | std::views::values) stats.records_waiting += waiting(partition);
  for (const auto& [key, hot] : hot_keys_) {
    const auto found = partitions_.find(key);
    if (hot.reported_until > runtime_.now())
      stats.hot_keys.push_back({key, found == partitions_.end() ? 0 : waiting(found->second), digest_of_key(key)});
  }
  std::ranges::stable_sort(stats.hot_keys, std::greater(), &SinkStats::HotKey::records_waiting);
  return stats;
}

}  // namespace tailrace::sinks
