#include "consumer/delivery/shard_consumer.hpp"

#include <algorithm>

#include "base/failures.hpp"
#include "base/runtime/task_group.hpp"
#include "consumer/delivery/page_decoding.hpp"
#include "consumer/delivery/page_delivery.hpp"
#include "consumer/delivery/restarts.hpp"
#include "consumer/delivery/set_up_checks.hpp"
#include "fleet/streams.hpp"
#include "source/decoding.hpp"

namespace tailrace::consumer {
namespace {

using enum fleet::Tenure::State;

constexpr Duration unreadable_stream_pause = 30s;
/// A later record can have a slightly earlier time, and we know the service's clock only roughly.
constexpr auto arrival_margin = 2s;

void leave_out_unwanted(source::Page& page, const RecordFilter& filter) {
  if (filter.partition_keys.empty() && !filter.until) return;
  std::erase_if(page.records, [&](const Record& record) {
    const auto& keys = filter.partition_keys;
    return record.arrival_time() >= filter.until.value_or(WallTime::max()) ||
           (!keys.empty() && !std::ranges::contains(keys, record.partition_key()));
  });
}

/// Keeps one page ready behind the one that the handler has. It notifies the tenure's signal of each page or failure.
class Prefetcher {
 public:
  Prefetcher(const Context& context, HeldShard& shard, source::ShardReader& reader)
      : context_(context),
        shard_(shard),
        reader_(reader),
        reading_(context.runtime, [this](std::exception_ptr failure) {
          failure_ = std::move(failure);
          shard_.tenure.changed().notify();
        }) {
    reading_.spawn(keep_reading());
  }

  ~Prefetcher() {
    // A shard that cannot be read must go on counting as silent, from one reader to the next.
    if (!has_thrown_) shard_.stalls.end_read();
  }

  bool is_ready() const { return page_ || failure_; }

  /// For when it is ready. Throws what the reader threw, once there is no page from before that.
  std::shared_ptr<source::Page> take() {
    has_thrown_ = !page_;
    if (has_thrown_) std::rethrow_exception(failure_);
    shard_.tenure.changed().notify();
    return std::exchange(page_, nullptr);
  }

 private:
  Task<> keep_reading() {
    for (; !shard_ended_; reader_.disconnect()) {
      if (shard_.reader.paused) shard_.stalls.end_read();
      co_await shard_.tenure.changed().until([this] { return !shard_.reader.paused; });
      co_await race(context_.runtime, read_pages(), until_interrupted());
    }
  }

  // A pause or a restart cancels this at whichever `co_await` it is in. The reader has already moved past a page that
  // it returns, so the page must be in `page_` before the next `co_await`, or its records would be lost.
  Task<> read_pages() {
    while (!shard_ended_) {
      co_await shard_.tenure.changed().until([this] { return !page_; });
      shard_.stalls.begin_read();
      std::shared_ptr<source::Page> page = co_await reader_.next();
      check_invariant(page->memory.size() >= page->footprint(), "every page counts against the memory budget");
      page->read_at = context_.streams.service_time();
      shard_.stalls.end_read();
      shard_.reader.restart_wanted = false;
      shard_.lag.note_fetched(*page);
      shard_ended_ = page->ends_shard;
      page_ = std::move(page);
      shard_.tenure.changed().notify();
    }
  }

  Task<> until_interrupted() {
    ReaderSwitch& reader = shard_.reader;
    reader.restart_wanted = false;
    co_await reader.flipped.until([&] { return reader.paused || reader.restart_wanted; });
  }

  const Context& context_;
  HeldShard& shard_;
  source::ShardReader& reader_;
  std::shared_ptr<source::Page> page_;
  std::exception_ptr failure_;
  bool shard_ended_ = false;
  bool has_thrown_ = false;
  TaskGroup reading_;
};

class ShardConsumer {
 public:
  ShardConsumer(HandlerSession& session, const HeldShards& shards, source::ReadTurns& turns)
      : session_(session),
        context_(session.context),
        shard_(session.shard),
        tenure_(shard_.tenure),
        progress_(session.progress),
        shards_(shards),
        turns_(turns) {}

  Task<SessionEnd> run() {
    const Attempt initialized =
        co_await session_.call_until_it_succeeds("initialize", [this] { return session_.handler->initialize(); });
    for (Backoff backoff = handler_backoff(context_.settings); session_.active() && !tenure_.lease().finished();) {
      const Position before = progress_.finished();
      co_await read_from_finished();
      if (!session_.active()) break;
      if (!progress_.any_rejected()) {
        // The next reader begins at what is finished, so a batch that is held back must not be counted twice.
        if (progress_.all_answered()) progress_.rewind();
        continue;
      }
      context_.counters.add(&ConsumerStats::handler_failures);
      context_.log.warning("a deferred batch of {} was dropped unacknowledged, so it will be read again", shard_.key());
      if (progress_.finished() != before) backoff.reset();
      // The pause comes first, so that acknowledgements on their way still count.
      co_await session_.back_off(backoff);
      if (!session_.active()) break;
      progress_.rewind();
      if (end_call_ == EndCall::not_made) continue;
      // A handler that has been told of the shard's end may have closed its files, so it must get no further batch. Its
      // successor begins at the stored checkpoint, which is given time to catch up so that nothing finished comes
      // again.
      if (context_.settings.checkpoint_mode == CheckpointMode::automatic)
        co_await session_.wait_until([this] { return tenure_.lease().checkpoint >= progress_.finished(); });
      if (session_.active()) co_return SessionEnd::needs_new_handler;
    }
    if (tenure_.lease().finished()) co_return SessionEnd::for_good;
    const auto not_held = [this] { return tenure_.state() != held; };
    if (progress_.starting_over() && session_.holds_shard()) {
      // An operator's order may be to skip what has failed.
      const std::string order = tenure_.lease().orders.id;
      co_await tenure_.changed().until([&] { return not_held() || tenure_.lease().orders.id != order; },
                                       context_.runtime.now() + plan_restart(session_, shards_));
      if (!session_.stop.stopping() && !not_held()) co_return SessionEnd::needs_new_handler;
    }
    co_await tenure_.changed().until(not_held);
    if (initialized == Attempt::succeeded && !progress_.starting_over()) co_await wind_down();
    co_return SessionEnd::for_good;
  }

 private:
  /// Of `shard_ended`.
  enum class EndCall { not_made, made, returned };

  std::unique_ptr<source::ShardReader> open_reader() {
    const fleet::Lease& lease = tenure_.lease();
    const Position& after = progress_.finished();
    std::optional<WallTime> read_to = std::max(lease.read_to, shard_.lag.time_of(lease.checkpoint));
    // With TRIM_HORIZON, the start time is the application's first launch, which may be long before the shard's.
    if (after.is_sentinel() && after != Position::trim_horizon()) read_to = std::max(read_to, lease.start_at);
    return shard_.stream.open_reader(
        {.shard = {.id = lease.shard_id(), .range = lease.range.value_or(source::KeyRange{})},
         .after = source::place_to_read_from(after, context_.settings.decoding),
         .start_at = lease.start_at,
         .read_to = read_to,
         .follows_parent = tenure_.follows_parent,
         .memory = memory_,
         .turns = turns_,
         .on_lack_of_memory = [this] { shard_.stalls.note_lack_of_memory(); },
         .shard_metrics = shard_.metrics.of_shard(),
         .stream_metrics = shard_.metrics.of_stream()});
  }

  /// Returns at the shard's end, when the session is no longer active, or when reading has to begin again.
  Task<> read_from_finished() {
    const Position after = progress_.finished();
    const std::unique_ptr<source::ShardReader> reader = open_reader();
    Prefetcher pages(context_, shard_, *reader);
    for (;;) {
      co_await session_.wait_until([&] { return pages.is_ready() || progress_.any_rejected(); });
      if (!session_.active() || progress_.any_rejected()) co_return;
      std::shared_ptr<source::Page> page = take_unless_unreadable(pages);
      if (!page) co_return co_await wait_before_reading_again();

      const source::Continuity continuity = co_await reader->check_continuity(*page);
      if (continuity.gap) shard_.reporter.report_gap(*continuity.gap);
      shard_.reporter.report_anomalies(*page);
      shard_.metrics.note_lag(shard_.lag.note_delivery(*page, continuity.complete_to));

      leave_out_unwanted(*page, context_.filter);
      const bool decodes = context_.settings.decoding != Decoding::none && !page->records.empty();
      Task<Attempt> delivery =
          decodes ? decode_and_deliver(session_, page, after, memory_) : deliver_page(session_, page);
      if (co_await delivery != Attempt::succeeded) co_return;
      if (page->left_out_to) progress_.pass_over(*page->left_out_to, Progress::Passing::for_good);
      if (progress_.holds_back()) co_await stop_if_overdrawn_by(session_, FailureBalance::proof);
      shard_.caught_up |= page->caught_up;
      if (reaches_until(*page, continuity)) co_return co_await rest_at_until();
      if (!page->ends_shard) continue;
      std::vector<source::Shard> children = page->children;
      page.reset();  // Its memory must not stay counted while the end waits for acknowledgements.
      co_return co_await end_shard(std::move(children));
    }
  }

  /// The tip of a closed shard proves nothing, since its children may have records from before that time.
  bool reaches_until(const source::Page& page, const source::Continuity& continuity) const {
    if (!context_.filter.until || page.ends_shard) return false;
    const WallTime limit = *context_.filter.until + arrival_margin;
    return tenure_.began_closed() ? page.stored_records > 0 && page.last_arrival >= limit
                                  : continuity.complete_to >= limit;
  }

  Task<> rest_at_until() {
    co_await session_.wait_until([this] { return progress_.all_answered() || progress_.any_rejected(); });
    shard_.has_reached_until = !progress_.any_rejected();
    co_await session_.wait_until([this] { return progress_.any_rejected(); });
  }

  /// One stream of many that is deleted or denied must not stop the others, so its failure is only logged.
  std::shared_ptr<source::Page> take_unless_unreadable(Prefetcher& pages) {
    try {
      return pages.take();
    } catch (const Error& error) {
      if (!context_.streams.affects_only_its_stream(error)) throw;
      context_.log.error("{} is not being read: {}", shard_.key(), error.what());
      return nullptr;
    }
  }

  Task<> wait_before_reading_again() {
    co_await session_.wait_for(unreadable_stream_pause);
    // The next reader begins at what is finished, so nothing may be left with the handler.
    co_await session_.wait_until([this] { return progress_.all_answered() || progress_.any_rejected(); });
  }

  /// Unlike the session's waits, this goes on through a stop or a handoff, since acknowledgements still count then.
  Task<> until_answered() {
    co_await tenure_.changed().until(
        [this] { return progress_.all_answered() || progress_.any_rejected() || tenure_.state() == lost; });
  }

  Task<> end_shard(std::vector<source::Shard> children) {
    co_await session_.wait_while_paused();
    progress_.reach_end(std::move(children));
    const auto shard_ended = [this] { return session_.handler->shard_ended(); };
    for (Backoff backoff = handler_backoff(context_.settings);; co_await session_.back_off(backoff)) {
      co_await settle_held_batches(session_);
      if (!session_.active() || progress_.any_rejected()) co_return;
      end_call_ = EndCall::made;
      if (co_await session_.call("shard_ended", shard_ended) == Attempt::succeeded) break;
    }
    end_call_ = EndCall::returned;
    co_await until_answered();
    co_await settle_held_batches(session_);
    if (!progress_.all_acknowledged() || tenure_.state() == lost) co_return;
    const Result<> result = co_await attempt(progress_.finish());
    if (result) context_.log.info("finished {}", shard_.key());
    if (!result && result.error().code() != Errc::lease_lost) throw result.error();
  }

  Task<> wind_down() {
    const bool at_set_end = session_.stop.stopping() && session_.stop.has_set_end();
    if (at_set_end && !progress_.balance().overdrawn() && !progress_.set_up_doubt()) progress_.release_held();
    if (tenure_.state() == leaving) {
      if (end_call_ != EndCall::returned)
        co_await session_.call("shutdown_requested", [this] { return session_.handler->shutdown_requested(); });
      co_await until_answered();
    }
    if (tenure_.state() == lost)
      co_await session_.call("lease_lost", [this] { return session_.handler->lease_lost(); });
    report_held_batches(session_, at_set_end);
  }

  HandlerSession& session_;
  const Context& context_;
  HeldShard& shard_;
  fleet::Tenure& tenure_;
  Progress& progress_;
  const HeldShards& shards_;
  source::ReadTurns& turns_;
  std::shared_ptr<MemoryAccount> memory_ = std::make_shared<MemoryAccount>(context_.memory);
  EndCall end_call_ = EndCall::not_made;
};

}  // namespace

Task<SessionEnd> consume_shard(HandlerSession& session, const HeldShards& shards, source::ReadTurns& turns) {
  ShardConsumer consumer(session, shards, turns);
  co_return co_await consumer.run();
}

}  // namespace tailrace::consumer
