#include "consumer/shard_poller.hpp"

#include <algorithm>

#include "base/runtime/backoff.hpp"
#include "fleet/context.hpp"
#include "fleet/lineage/lineage.hpp"

namespace tailrace::consumer {
namespace {

// A shard serves 5 reads and 2 MiB a second.
constexpr Duration least_read_interval = 200ms;
constexpr double read_bytes_per_second = 2 << 20;
constexpr int throttles_before_warning = 5;
/// So that reads that hang cannot hold up the shards in line.
constexpr Duration longest_turn = 2s;
constexpr Duration pause_before_believing_end = 1s;

// Kinesis counts a reply against the shard's quota even if we have no room for it, and a full one then blocks every
// polling application for 5 s. So unless any reply would fit, a reader begins by asking for few records.
constexpr size_t largest_reply_cost = (size_t{14} << 20) * decoding_factor;
constexpr size_t usual_record_cost = size_t{4} << 10;
constexpr size_t cautious_record_cost = size_t{256} << 10;

Duration quota_time_of(size_t stored_bytes) {
  const std::chrono::duration<double> time(static_cast<double>(stored_bytes) / read_bytes_per_second);
  return std::max(least_read_interval, std::chrono::ceil<Duration>(time));
}

}  // namespace

ShardPoller::ShardPoller(kinesis::Stream& stream, Shared& shared, ShardWatch& watch,
                         std::shared_ptr<MemoryAccount> memory, const fleet::Lease& lease, Position position)
    : stream_(stream),
      runtime_(shared.runtime),
      settings_(shared.settings),
      log_(shared.log),
      watch_(watch),
      backlog_turns_(shared.backlog_turns),
      memory_(std::move(memory)),
      shard_id_(lease.shard_id()),
      doubts_(stream, shared.streams.identity(lease.stream_id()), shard_id_),
      aged_cursor_(stream, log_, lease),
      decoding_(decoding_for(lease, std::move(position), shared.settings)),
      cursor_(kinesis::cursor_after(decoding_.after, lease.start_at)),
      record_cost_(memory_->room() >= largest_reply_cost ? usual_record_cost : cautious_record_cost) {}

Task<> ShardPoller::wait_for_memory(Reservation& reservation) {
  if (oversized_ > 0) {
    while (!reservation.try_grow_to(oversized_, true)) co_await watch_.wait_for_memory();
    co_return;
  }
  while (memory_->room() < record_cost_ && memory_->held() > 0) co_await watch_.wait_for_memory();
}

int ShardPoller::records_that_fit() const {
  if (oversized_ > 0) return 1;
  // With a margin, since a reply that does not fit is wasted.
  const size_t fitting = memory_->room() / record_cost_ * 3 / 4;
  return static_cast<int>(std::clamp<size_t>(fitting, 1, static_cast<size_t>(settings_.max_records)));
}

void ShardPoller::take_note(const Fetched& fetched, size_t cost, Instant started) {
  const kinesis::RecordsReply& reply = fetched.reply;
  iterator_ = reply.next_iterator;
  needs_turn_ = !fetched.caught_up;
  oversized_ = 0;
  if (reply.stored_records > 0) {
    cursor_ = {"AFTER_SEQUENCE_NUMBER", reply.last_sequence_number};
    record_cost_ = std::max(std::max(cost, reply.footprint()) / reply.stored_records, record_cost_ / 4);
  }
  if (!reply.records.empty()) decoding_.after = reply.records.back().position();
  aged_cursor_.note_read(reply);
  next_read_at_ =
      started + std::max(quota_time_of(reply.stored_bytes), fetched.caught_up ? settings_.idle_time : Duration{});
}

void ShardPoller::note_discarded(size_t reply_bytes, int limit, Instant started) {
  watch_.note_lack_of_memory();
  needs_turn_ = true;
  next_read_at_ = started + quota_time_of(reply_bytes / 4 * 3);  // The data came in base64.
  const size_t needed = reply_bytes * decoding_factor;
  if (limit == 1) oversized_ = needed;
  // How many records it held is not known, so the next read must fit even if there were only a few. The limit grows
  // again with each read that fits.
  record_cost_ = std::min(std::max(2 * record_cost_, needed / 4), kinesis::max_record_bytes * 16);
}

Task<> ShardPoller::find_children(kinesis::RecordsReply& reply) {
  const std::vector<kinesis::Shard> listing = co_await stream_.list_shards();
  const auto listed = std::ranges::find(listing, shard_id_, &kinesis::Shard::id);
  if (listed != listing.end() ? listed->open : fleet::listing_predates(listing, shard_id_))
    throw Error(Errc::corrupt_data, "Kinesis ended " + shard_id_ + ", but does not list it as closed");
  reply.children = children_in(listing, shard_id_);
}

/// Null if the read has to be made again: its reply did not fit in memory, or is not believed yet.
Task<std::shared_ptr<Fetched>> ShardPoller::fetch() {
  co_await doubts_.confirm_stream();
  if (co_await aged_cursor_.should_reopen(decoding_.after)) {
    cursor_ = {};
    iterator_.clear();
  }
  Reservation reservation(memory_);
  co_await wait_for_memory(reservation);
  Semaphore::Permit turn;
  if (needs_turn_) turn = co_await backlog_turns_.acquire();
  const CancelHandle lapse = runtime_.call_at(runtime_.now() + longest_turn, [&turn] { turn = {}; });
  co_await wait_for_memory(reservation);  // Others may have taken it meanwhile.
  const int limit = records_that_fit();
  const cloudwatch::Scope& scope = watch_.metrics().fetches();
  if (iterator_.empty())
    iterator_ =
        co_await scope.measure("KinesisDataFetcher.getShardIterator.", stream_.shard_iterator(shard_id_, cursor_));

  const Instant started = runtime_.now();
  next_read_at_ = started + least_read_interval;
  const auto admit = [&](size_t bytes) { return reservation.try_grow_to(bytes * decoding_factor, limit == 1); };
  HttpResponse response =
      co_await scope.measure("KinesisDataFetcher.getRecords.", stream_.get_records(iterator_, limit, admit));
  if (response.outcome == HttpResponse::Outcome::not_admitted) {
    note_discarded(response.refused_bytes, limit, started);
    co_return nullptr;
  }

  const size_t cost = response.body.size() * decoding_factor;
  std::shared_ptr<Fetched> fetched =
      co_await decode(runtime_, std::move(response.body), std::move(reservation), memory_->room(), decoding_);
  kinesis::RecordsReply& reply = fetched->reply;
  doubts_.note_read();
  const bool ended_before = std::exchange(end_in_doubt_, reply.ends_without_children());
  if (end_in_doubt_ && !ended_before) {
    next_read_at_ = runtime_.now() + pause_before_believing_end;
    co_return nullptr;
  }
  if (end_in_doubt_) co_await find_children(reply);
  fetched->caught_up =
      reply.millis_behind_latest == 0 && !reply.next_iterator.empty() && std::cmp_less(reply.stored_records, limit);
  take_note(*fetched, cost, started);
  co_return fetched;
}

Task<std::shared_ptr<Fetched>> ShardPoller::next() {
  Backoff backoff(400ms, 5s);
  for (int failures = 0;;) {
    co_await runtime_.sleep(next_read_at_ - runtime_.now());
    Result<std::shared_ptr<Fetched>> result = co_await attempt(fetch());
    if (!result && result.error().code() == Errc::not_found) {
      iterator_.clear();
      result = co_await attempt(doubts_.end_if_expired(memory_));
      if (result && !*result)
        result = std::unexpected(Error(Errc::unavailable, "Kinesis lists the shard, but does not find it"));
    }
    if (result && *result) co_return std::move(*result);
    if (result) continue;

    const Error& error = result.error();
    if (fleet::is_fatal(error)) throw Error(error);
    if (!aws::is_transient(error)) iterator_.clear();
    if (error.code() != Errc::throttled) doubts_.note_break();
    if (error.service_code() == "ExpiredIteratorException") {
      watch_.metrics().note_expired_iterator();
      if (++failures == 1) continue;
    }
    if (error.code() != Errc::throttled || ++failures >= throttles_before_warning)
      log_.warning("cannot read {}: {}", shard_id_, error.what());
    next_read_at_ = runtime_.now() + backoff.next(runtime_);
  }
}

}  // namespace tailrace::consumer
