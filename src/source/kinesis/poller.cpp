#include <algorithm>

#include "base/failures.hpp"
#include "base/runtime/backoff.hpp"
#include "source/kinesis/reader.hpp"
#include "source/read_memory.hpp"

namespace tailrace::kinesis {
namespace {

// A shard serves 5 reads and 2 MiB a second.
constexpr Duration least_read_interval = 200ms;
constexpr double read_bytes_per_second = 2 << 20;
constexpr int throttles_before_warning = 5;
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

class Poller final : public Reader {
 public:
  Poller(StreamContext& context, const source::ReadOptions& options)
      : Reader(context, options),
        fetch_metrics_(options.shard_metrics.detailed()),
        cost_{.usual = options.memory->room() >= largest_reply_cost ? usual_record_cost : cautious_record_cost} {}

  Task<std::shared_ptr<source::Page>> next() override {
    Backoff backoff(400ms, 5s);
    for (int failures = 0;;) {
      co_await runtime_.sleep(next_read_at_ - runtime_.now());
      Result<std::shared_ptr<RecordsReply>> result = co_await attempt(read_once());
      if (!result && result.error().code() == Errc::not_found) {
        cursor_.drop_iterator();
        result = co_await attempt(end_if_expired());
        if (result && !*result)
          result = std::unexpected(Error(Errc::unavailable, "Kinesis lists the shard, but does not find it"));
      }
      if (result && *result) co_return std::move(*result);
      if (result) continue;

      const Error& error = result.error();
      if (is_fatal(error)) throw Error(error);
      if (falls_back_to_json(error)) continue;
      if (!aws::is_transient(error)) cursor_.drop_iterator();
      if (error.code() != Errc::throttled) doubt_stream();
      if (error.service_code() == "ExpiredIteratorException") {
        options_.stream_metrics.count("ExpiredIterator", 1);
        if (++failures == 1) continue;
      }
      if (error.code() != Errc::throttled || ++failures >= throttles_before_warning)
        context_.log.warning("cannot read {}: {}", cursor_.shard_id(), error.what());
      next_read_at_ = runtime_.now() + backoff.next(runtime_);
    }
  }

  void disconnect() override {
    cursor_.drop_iterator();
    doubt_stream();
  }

 private:
  /// Null if the read has to be made again: its reply did not fit in memory, or is not believed yet.
  Task<std::shared_ptr<RecordsReply>> read_once() {
    encoding_.reset();
    co_await confirm_stream();
    if (const Position& passed = cursor_.decoding().after; co_await aged_cursor_.is_stuck_after(passed))
      cursor_.restart_at({}, passed);
    Reservation reservation(options_.memory);
    co_await cost_.wait_for_room(runtime_, options_, reservation);
    Semaphore::Permit turn;
    if (needs_turn_) turn = co_await options_.turns.backlog.acquire();
    const CancelHandle end_of_turn = runtime_.call_at(runtime_.now() + source::longest_turn, [&turn] { turn = {}; });
    // Others may have taken the room while this reader waited for its turn.
    co_await cost_.wait_for_room(runtime_, options_, reservation);
    const int limit = cost_.records_that_fit(options_, context_.settings.max_records);
    if (!cursor_.has_iterator())
      co_await fetch_metrics_.measure("KinesisDataFetcher.getShardIterator.", cursor_.open_iterator());

    const Instant started = runtime_.now();
    next_read_at_ = started + least_read_interval;
    const auto admit = [&](size_t bytes) { return reservation.try_grow_to(bytes * decoding_factor, limit == 1); };
    const Encoding encoding = encoding_.emplace(context_.encoding.current());
    HttpResponse response =
        co_await fetch_metrics_.measure("KinesisDataFetcher.getRecords.", cursor_.get_records(limit, encoding, admit));
    if (response.outcome == HttpResponse::Outcome::not_admitted) {
      plan_smaller_read(response.refused_bytes, limit, started);
      co_return nullptr;
    }

    const size_t cost = response.body.size() * decoding_factor;
    std::shared_ptr<RecordsReply> reply = co_await decode(std::move(response.body), std::move(reservation));
    encoding_.reset();
    if (cursor_.doubts_end(*reply)) {
      next_read_at_ = runtime_.now() + pause_before_believing_end;
      co_return nullptr;
    }
    if (reply->ends_without_children()) co_await find_children(*reply);
    // The caller can cancel this at any `co_await`. There must be none after the cursor has moved, or the records of
    // this reply would be lost.
    cursor_.advance(*reply, limit);
    aged_cursor_.note_read(*reply);
    plan_next_read(*reply, cost, started);
    co_return reply;
  }

  void plan_next_read(const RecordsReply& reply, size_t cost, Instant started) {
    needs_turn_ = !reply.caught_up;
    cost_.oversized = 0;
    if (reply.stored_records > 0)
      cost_.usual = std::max(std::max(cost, reply.footprint()) / reply.stored_records, cost_.usual / 4);
    const Instant after_rest = reply.caught_up ? seat_.next_turn(started, context_.settings.idle_time) : started;
    next_read_at_ = std::max(started + quota_time_of(reply.stored_bytes), after_rest);
  }

  void plan_smaller_read(size_t reply_bytes, int limit, Instant started) {
    options_.on_lack_of_memory();
    needs_turn_ = true;
    next_read_at_ = started + quota_time_of(encoding_ == Encoding::json ? reply_bytes / 4 * 3 : reply_bytes);
    const size_t needed = reply_bytes * decoding_factor;
    if (limit == 1) cost_.oversized = needed;
    // How many records it held is not known, so the next read must fit even if there were only a few. The limit grows
    // again with each read that fits.
    cost_.usual = std::min(std::max(2 * cost_.usual, needed / 4), max_record_bytes * 16);
  }

  Task<> find_children(RecordsReply& reply) {
    const std::vector<Shard> listing = co_await list_shards(context_.stream);
    const auto listed = std::ranges::find(listing, cursor_.shard_id(), &Shard::id);
    if (listed != listing.end() ? listed->open : source::listing_predates(listing, cursor_.shard_id()))
      throw Error(Errc::corrupt_data, "Kinesis ended " + cursor_.shard_id() + ", but does not list it as closed");
    reply.children = source::children_in(listing, cursor_.shard_id());
  }

  cloudwatch::Scope fetch_metrics_;
  source::PollTimetable::Seat seat_{options_.turns.polls};
  Instant next_read_at_{};
  /// A shard that has caught up gets small replies, and need not wait for a turn.
  bool needs_turn_ = true;
  source::RecordCost cost_;
};

}  // namespace

std::unique_ptr<source::ShardReader> open_poller(StreamContext& context, const source::ReadOptions& options) {
  return std::make_unique<Poller>(context, options);
}

}  // namespace tailrace::kinesis
