#include "source/dynamodb_streams/poller.hpp"

#include <algorithm>

#include "base/failures.hpp"
#include "base/runtime/backoff.hpp"
#include "source/dynamodb_streams/shard_cursor.hpp"
#include "source/existing.hpp"
#include "source/offloading.hpp"
#include "source/read_memory.hpp"

namespace tailrace::dynamodb_streams {
namespace {

/// Beside a reply's own bytes, its records are written anew.
constexpr size_t decoding_factor = 2;
constexpr int failures_before_warning = 5;
/// Even with `idleTimeBetweenReadsInMillis` at 0, since each call is billed.
constexpr Duration least_rest = 100ms;
constexpr Duration missing_before_expired = 10s;
constexpr Duration longest_wait_for_children = 1min;

class Poller final : public ChangeReader {
 public:
  Poller(TableStream& stream, const source::ReadOptions& options)
      : stream_(stream),
        runtime_(stream.runtime()),
        options_(options),
        cursor_(stream, options.shard.id,
                {.after = options.after,
                 .wanted_from = options.start_at,
                 .read_to = options.read_to,
                 .follows_parent = options.follows_parent}),
        fetch_metrics_(options.shard_metrics.detailed()),
        most_records_(static_cast<int>(std::min<int64_t>(stream.settings().max_records, max_records_per_read))) {}

  Task<std::shared_ptr<source::Page>> next() override {
    Backoff backoff(200ms, 5s);
    for (int failures = 0;;) {
      if (next_read_at_ > runtime_.now()) co_await runtime_.sleep(next_read_at_ - runtime_.now());
      Result<std::shared_ptr<ChangePage>> page =
          co_await attempt(cursor_.has_ended() ? look_for_children() : read_once());
      const bool recovers = !page && cursor_.recovers_from(page.error());
      if (!page && !recovers && (page.error().code() == Errc::not_found || is_trimmed(page.error())))
        page = co_await attempt(end_if_expired());
      if (page && *page) co_return std::move(*page);
      if (page) continue;

      const Error& error = page.error();
      if (is_fatal(error)) throw Error(error);
      if (error.service_code() == "ExpiredIteratorException") options_.stream_metrics.count("ExpiredIterator", 1);
      if (++failures == 1 && recovers) continue;
      if (error.code() != Errc::throttled || failures >= failures_before_warning)
        stream_.log().warning("cannot read {}: {}", cursor_.shard_id(), error.what());
      // In case the iterator is the cause. A new one is not taken sooner, since it crosses an idle stretch again.
      if (error.code() != Errc::throttled && failures % failures_before_warning == 0) cursor_.drop_iterator();
      next_read_at_ = runtime_.now() + backoff.next(runtime_);
    }
  }

  void disconnect() override { cursor_.drop_iterator(); }

 private:
  /// Null if the read has to be made again: its reply did not fit in memory, or is not believed yet.
  Task<std::shared_ptr<ChangePage>> read_once() {
    Reservation reservation(options_.memory);
    co_await cost_.wait_for_room(runtime_, options_, reservation);
    Semaphore::Permit turn;
    if (needs_turn_) turn = co_await options_.turns.backlog.acquire();
    const CancelHandle end_of_turn = runtime_.call_at(runtime_.now() + source::longest_turn, [&turn] { turn = {}; });
    if (!cursor_.has_iterator())
      co_await fetch_metrics_.measure("KinesisDataFetcher.getShardIterator.", cursor_.open_iterator());

    const int limit = cost_.records_that_fit(options_, most_records_);
    const Instant started = runtime_.now();
    const auto admit = [&](size_t bytes) { return reservation.try_grow_to(bytes * decoding_factor, limit == 1); };
    HttpResponse response =
        co_await fetch_metrics_.measure("KinesisDataFetcher.getRecords.", cursor_.get_records(limit, admit));
    missing_since_.reset();
    if (response.outcome == HttpResponse::Outcome::not_admitted) {
      plan_smaller_read(response.refused_bytes * decoding_factor, limit);
      co_return nullptr;
    }
    const size_t reply_bytes = response.body.size();
    auto decode = [body = std::move(response.body)]() mutable { return decode_records_reply(std::move(body)); };
    RecordsReply reply =
        co_await source::offload_if(reply_bytes >= source::least_offloaded_bytes, runtime_, std::move(decode));
    if (cursor_.doubts_end(reply)) co_return nullptr;

    // The caller can cancel this at any `co_await`. There must be none after the cursor has moved, or the records of
    // this reply would be lost.
    auto page = std::make_shared<ChangePage>(cursor_.advance(std::move(reply), limit));
    page->memory = std::move(reservation);
    page->memory.resize(page->footprint());
    plan_next_read(*page, reply_bytes * decoding_factor, started);
    co_return page;
  }

  void plan_smaller_read(size_t needed, int limit) {
    options_.on_lack_of_memory();
    needs_turn_ = true;
    if (limit == 1) cost_.oversized = needed;
    cost_.usual = std::min(4 * std::max(cost_.usual, needed / static_cast<size_t>(limit)), needed);
    next_read_at_ = runtime_.now() + source::memory_poll_interval;
  }

  void plan_next_read(const ChangePage& page, size_t cost, Instant started) {
    needs_turn_ = !page.caught_up && !page.records.empty();
    cost_.oversized = 0;
    if (page.stored_records > 0) cost_.usual = std::max(cost / page.stored_records, cost_.usual / 4);
    const Duration shortest = std::max(stream_.settings().idle_time, least_rest);
    if (page.stored_records > 0) rest_ = {};
    if (page.caught_up) rest_ = std::clamp(2 * rest_, shortest, longest_rest(stream_.settings()));
    next_read_at_ = started + (page.caught_up ? rest_ : Duration{});
    if (cursor_.has_ended()) ended_at_ = runtime_.now();
  }

  // The last reply names no children, and they can be listed a little later. Waiting for them costs nothing, since the
  // shard has no more to give. If none comes, the leader's listings find them whenever they do.
  Task<std::shared_ptr<ChangePage>> look_for_children() {
    std::vector<Shard> children = co_await stream_.list_children(cursor_.shard_id());
    bool ends_shard = !children.empty() || stream_.is_disabled();
    if (!ends_shard && runtime_.now() - ended_at_ >= longest_wait_for_children) {
      const std::vector<Shard> listing = co_await stream_.list_shards({});
      const auto listed = std::ranges::find(listing, cursor_.shard_id(), &Shard::id);
      if (listed != listing.end() && listed->open) {
        cursor_.take_back_end();
        throw Error(Errc::corrupt_data, "DynamoDB Streams ended the shard, but does not list it as closed");
      }
      children = source::children_in(listing, cursor_.shard_id());
      ends_shard = true;
    }
    next_read_at_ = runtime_.now() + children_backoff_.next(runtime_);
    auto page = std::make_shared<ChangePage>(cursor_.empty_page());
    page->ends_shard = ends_shard;
    page->children = std::move(children);
    co_return page;
  }

  // Ending a shard is for good, and "not found" is also what a server says that has not heard of the shard yet. So the
  // shard must be old enough to have aged out, must not be listed as open, and must still be missing after a wait.
  Task<std::shared_ptr<ChangePage>> end_if_expired() {
    const std::vector<Shard> listing = co_await stream_.list_shards({});
    const auto listed = std::ranges::find(listing, cursor_.shard_id(), &Shard::id);
    const bool is_old = time_in_id(cursor_.shard_id()).value_or(WallTime::max()) < stream_.service_time() - retention;
    // It took changes until its children were made, and keeps those for a day.
    const auto is_past_retention = [&](const Shard& child) {
      return child.created < stream_.service_time() - retention;
    };
    const std::vector<Shard> children = source::children_in(listing, cursor_.shard_id());
    const bool is_kept =
        listed != listing.end() &&
        (listed->open || (!stream_.is_disabled() && std::ranges::none_of(children, is_past_retention)));
    if (!is_old || is_kept) {
      missing_since_.reset();
      throw Error(Errc::unavailable, "DynamoDB Streams does not find the shard, though it cannot have aged out");
    }
    if (!missing_since_) missing_since_ = runtime_.now();
    if (runtime_.now() - *missing_since_ < missing_before_expired)
      throw Error(Errc::unavailable, "the shard seems to have left the stream, which will be checked again");

    auto page = std::make_shared<ChangePage>(cursor_.empty_page());
    page->ends_shard = page->shard_expired = true;
    page->children = children;
    if (!cursor_.has_ended())
      page->continuity.gap = {cursor_.was_awaited(), "the whole shard has left the stream",
                              source::remedy_for_trimming};
    co_return page;
  }

  TableStream& stream_;
  Runtime& runtime_;
  source::ReadOptions options_;
  ShardCursor cursor_;
  cloudwatch::Scope fetch_metrics_;
  int most_records_;
  Instant next_read_at_{};
  /// The latest rest at the tip. It doubles with each empty reply.
  Duration rest_{};
  /// A shard that has caught up gets small replies, and need not wait for a turn.
  bool needs_turn_ = true;
  source::RecordCost cost_{.usual = size_t{4} << 10};
  Instant ended_at_{};
  Backoff children_backoff_{100ms, 2s};
  /// Since when the shard has not been found.
  std::optional<Instant> missing_since_;
};

}  // namespace

Duration longest_rest(const Settings& settings) {
  constexpr Duration longest_backoff = 5s;
  const Duration shortest = std::max(settings.idle_time, least_rest);
  return std::max(shortest, std::min(4 * shortest, longest_backoff));
}

std::unique_ptr<ChangeReader> open_poller(TableStream& stream, const source::ReadOptions& options) {
  return std::make_unique<Poller>(stream, options);
}

}  // namespace tailrace::dynamodb_streams
