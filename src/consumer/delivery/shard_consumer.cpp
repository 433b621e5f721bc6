#include "consumer/delivery/shard_consumer.hpp"

#include <fmt/format.h>

#include "consumer/shard_poller.hpp"
#include "consumer/shard_subscriber.hpp"
#include "fleet/context.hpp"

namespace tailrace::consumer {
namespace {

using enum fleet::Tenure::State;
using Stage = detail::Delivery::Stage;
using Blame = Findings::Blame;

constexpr Duration unreadable_stream_pause = 30s;
/// How long the other shards are given to show that the set-up works, before one shard's failures end the run.
constexpr Duration verdict_pause = 3s;
/// A batch that is tried one record at a time may have its bad records first, so it takes more to judge it midway.
constexpr int64_t proof_within_a_batch = 100;

std::shared_ptr<StreamOutcomes> outcomes_of(Shared& shared, const std::string& stream_id) {
  std::shared_ptr<StreamOutcomes>& outcomes = shared.outcomes[stream_id];
  if (!outcomes)
    outcomes = std::make_shared<StreamOutcomes>(FailureBalance(shared.settings.max_failed_records_percent));
  return outcomes;
}

/// A sink has found that it can never store one of the batch's records, and has nowhere else to put it.
bool has_unstorable_record(const Findings& findings) {
  return findings.failure && findings.blame == Blame::record && findings.set_aside == 0;
}

Backoff handler_backoff(const Settings& settings) {
  return {settings.handler_backoff, std::max<Duration>(settings.handler_backoff, 30s)};
}

/// Ends the consumer once a sink has been denied at every try of a batch for the whole grace. What a handler of the
/// user's own throws is never judged by its code.
struct SinkDenial {
  void throw_if_lasting(const Findings& findings, Instant now) {
    if (findings.blame != Blame::surroundings || !findings.failure || findings.failure->code() != Errc::access_denied)
      return since.reset();
    if (!since) since = now;
    if (now - *since >= grace) throw Error(*findings.failure);
  }

  Duration grace;
  std::optional<Instant> since{};
};

}  // namespace

ShardConsumer::ShardConsumer(Shared& shared, fleet::Tenure& tenure, ShardWatch& watch, Registration* registration)
    : shared_(shared),
      tenure_(tenure),
      watch_(watch),
      stream_(shared.streams.at(tenure.lease().stream_id())),
      registration_(registration),
      memory_(std::make_shared<MemoryAccount>(shared.memory)),
      progress_(shared.runtime, tenure, shared.settings.checkpoint_mode, stream_.name(),
                outcomes_of(shared, tenure.lease().stream_id())),
      handler_(shared.make_handler(progress_)) {
  progress_.link()->run_has_set_end = shared.settings.stop_when_caught_up || shared.settings.stop_after_records > 0;
  const fleet::Streams::Listed* listed = shared.streams.find(tenure.lease().stream_id());
  if (listed != nullptr && listed->summary) progress_.link()->distributes_by_key = listed->summary->distributes_by_key;
}

bool ShardConsumer::active() const {
  return !shared_.stopping && tenure_.state() == held && !progress_.starting_over();
}

Task<bool> ShardConsumer::run() {
  const bool initialized = co_await call_until_it_succeeds("initialize", [this] { return handler_->initialize(); });
  Backoff backoff = handler_backoff(shared_.settings);
  while (active() && !tenure_.lease().finished()) {
    const Position before = progress_.finished();
    co_await read_from_finished();
    if (!progress_.any_rejected() || !active()) continue;
    ++shared_.counters.handler_failures;
    shared_.log.warning("a deferred batch of {} was dropped unacknowledged, so it will be read again",
                        tenure_.lease().key);
    if (progress_.finished() != before) backoff.reset();
    // The pause comes first, so that acknowledgements on their way still count.
    co_await pause(backoff);
    if (!active()) break;
    progress_.rewind();
    if (end_call_ != EndCall::not_made && co_await make_way_for_new_handler()) co_return true;
  }
  if (tenure_.lease().finished()) co_return false;
  const auto not_held = [this] { return tenure_.state() != held; };
  if (const std::optional<Duration> delay = progress_.starting_over()) {
    co_await tenure_.changed().until(not_held, shared_.runtime.now() + *delay);
    if (!shared_.stopping && !not_held()) co_return true;
  }
  co_await tenure_.changed().until(not_held);
  if (initialized && !progress_.starting_over()) co_await wind_down();
  co_return false;
}

/// A handler that has been told of the shard's end may have closed its files, so it must get no further batch. Its
/// successor begins at the stored checkpoint, which is given time to catch up so that nothing finished comes again.
Task<bool> ShardConsumer::make_way_for_new_handler() {
  const bool automatic = shared_.settings.checkpoint_mode == CheckpointMode::automatic;
  co_await tenure_.changed().until(
      [&] { return !automatic || tenure_.lease().checkpoint >= progress_.finished() || !active(); });
  co_return active();
}

Task<> ShardConsumer::until_answered() {
  co_await tenure_.changed().until(
      [this] { return progress_.all_answered() || progress_.any_rejected() || tenure_.state() == lost; });
}

Task<> ShardConsumer::wind_down() {
  // A run with a set end must not report success for records that nearly all failed, however few they were.
  const bool is_set_end = shared_.stopping && progress_.link()->run_has_set_end;
  if (is_set_end && !progress_.balance().overdrawn() && !progress_.suspicion()) progress_.release_held();
  if (tenure_.state() == leaving) {
    if (end_call_ != EndCall::returned)
      co_await call("shutdown_requested", [this] { return handler_->shutdown_requested(); });
    co_await until_answered();
  }
  if (tenure_.state() == lost) co_await call("lease_lost", [this] { return handler_->lease_lost(); });
  if (!progress_.holds_back()) co_return;
  if (is_set_end && progress_.balance().overdrawn()) throw wrong_set_up();
  if (const std::optional<Error> suspicion = progress_.suspicion()) {
    if (is_set_end) throw Error(*suspicion);
    co_return shared_.log.warning("the latest records of {} will be read again: {}", tenure_.lease().key,
                                  suspicion->what());
  }
  shared_.log.warning("the records of {} that were last set aside will be read again, since too few others succeeded",
                      tenure_.lease().key);
}

Task<> ShardConsumer::stop_if_overdrawn_by(int64_t failures) {
  const auto excused = [&] {
    return !progress_.holds_back() || !progress_.balance().overdrawn_by(failures) || !active();
  };
  if (!co_await tenure_.changed().until(excused, shared_.runtime.now() + verdict_pause)) throw wrong_set_up();
}

Task<> ShardConsumer::settle_held_batches() {
  co_await stop_if_overdrawn_by(0);
  const auto excused = [this] { return !progress_.holds_back() || !progress_.suspicion() || !active(); };
  co_await tenure_.changed().until(excused, shared_.runtime.now() + verdict_pause);
  if (const std::optional<Error> suspicion = progress_.suspicion(); suspicion && progress_.holds_back()) {
    if (active()) throw Error(*suspicion);
    co_return;
  }
  if (!progress_.balance().overdrawn()) progress_.release_held();
}

Error ShardConsumer::wrong_set_up() const {
  return nearly_every_record_fails(stream_.name(), progress_.example_failure().value());
}

std::unique_ptr<ShardReader> ShardConsumer::make_reader() {
  if (registration_ != nullptr) {
    return std::make_unique<ShardSubscriber>(*registration_, shared_, watch_, memory_, tenure_.lease(),
                                             progress_.finished());
  }
  return std::make_unique<ShardPoller>(stream_, shared_, watch_, memory_, tenure_.lease(), progress_.finished());
}

Task<> ShardConsumer::keep_reading(ShardReader& reader) {
  for (bool ended = false; !ended; reader.disconnect()) {
    if (watch_.paused()) watch_.stop_awaiting_read();
    co_await tenure_.changed().until([this] { return !watch_.paused(); });
    co_await race(shared_.runtime, prefetch(reader, ended), watch_.until_reader_must_stop());
  }
}

// It can be cancelled wherever it waits, so it must not wait while it holds a read that the reader has moved past.
Task<> ShardConsumer::prefetch(ShardReader& reader, bool& ended) {
  while (!ended) {
    co_await tenure_.changed().until([this] { return !prefetched_; });
    watch_.await_read();
    prefetched_ = co_await reader.next();
    prefetched_->read_at = stream_.client().service_time();
    watch_.note_read(*prefetched_);
    ended = prefetched_->reply.ends_shard();
    tenure_.changed().notify();
  }
}

Task<> ShardConsumer::read_from_finished() {
  const std::unique_ptr<ShardReader> reader = make_reader();
  GapFinder gaps = watch_.make_gap_finder(progress_.finished());
  bool unreadable = false;
  const ScopeGuard on_exit([&] {
    prefetched_.reset();
    if (!unreadable) watch_.stop_awaiting_read();
  });
  TaskGroup reading(shared_.runtime, [this](std::exception_ptr failure) {
    read_failure_ = std::move(failure);
    tenure_.changed().notify();
  });
  reading.spawn(keep_reading(*reader));

  const auto interrupted = [this] { return !active() || progress_.any_rejected(); };
  for (;;) {
    co_await tenure_.changed().until([&] { return prefetched_ || read_failure_ || interrupted(); });
    if (interrupted()) co_return;
    unreadable = !prefetched_;
    if (unreadable) co_return co_await outlast_read_failure();
    std::shared_ptr<Fetched> fetched = std::exchange(prefetched_, nullptr);
    tenure_.changed().notify();

    co_await watch_.admit(*fetched, gaps);
    if (!co_await deliver_within_quota(fetched)) co_return;
    if (progress_.holds_back()) co_await stop_if_overdrawn_by(FailureBalance::proof);
    if (fetched->caught_up && shared_.caught_up.insert(tenure_.lease().key).second) shared_.changed.notify();
    if (fetched->reply.ends_shard()) co_return co_await end_shard(std::exchange(fetched, nullptr)->reply.children);
  }
}

/// One stream of many that is deleted or denied must not stop the others.
Task<> ShardConsumer::outlast_read_failure() {
  try {
    std::rethrow_exception(std::exchange(read_failure_, nullptr));
  } catch (const Error& error) {
    if (!fleet::spares_other_streams(shared_.streams, error)) throw;
    shared_.log.error("{} is not being read: {}", tenure_.lease().key, error.what());
  }
  co_await tenure_.changed().until([this] { return !active(); }, shared_.runtime.now() + unreadable_stream_pause);
  // The next reader begins at what is finished, so nothing may be left with the handler.
  co_await tenure_.changed().until(
      [this] { return progress_.all_answered() || progress_.any_rejected() || !active(); });
  if (active() && progress_.all_answered()) progress_.rewind();
}

/// Returns whether the whole read was delivered.
Task<bool> ShardConsumer::deliver_within_quota(std::shared_ptr<Fetched> fetched) {
  std::span<const Record> rest = fetched->reply.records;
  if (rest.empty() && shared_.settings.deliver_empty_batches && !fetched->reply.ends_shard())
    co_return co_await deliver(fetched, rest);
  if (rest.empty()) watch_.metrics().note_task(true, shared_.runtime.now());

  const auto quota = static_cast<uint64_t>(shared_.settings.stop_after_records);
  while (!rest.empty() && active()) {
    const size_t count = quota == 0 ? rest.size() : std::min(rest.size(), quota - shared_.records_claimed);
    if (count == 0) {
      // Another shard holds the last of the quota, and gives it back only if it loses its lease.
      co_await tenure_.changed().wait(shared_.runtime.now() + 1s);
      continue;
    }
    shared_.records_claimed += count;
    if (!co_await deliver(fetched, rest.first(count))) {
      shared_.records_claimed -= count;
      break;
    }
    shared_.records_done += count;
    if (shared_.records_done == quota) shared_.changed.notify();
    rest = rest.subspan(count);
  }
  co_return rest.empty();
}

Task<bool> ShardConsumer::deliver(std::shared_ptr<Fetched> fetched, std::span<const Record> records) {
  const Outcome outcome = co_await try_batch(fetched, records);
  if (outcome != Outcome::failed) co_return outcome == Outcome::done;
  if (shared_.settings.on_handler_failure == FailureAction::stop) {
    throw Error(Errc::handler_failed, fmt::format("the handler of {} failed {} times: {}", tenure_.lease().key,
                                                  shared_.settings.max_handler_attempts, last_failure_));
  }
  if (records.size() == 1) co_return co_await give_up_on(fetched, records);
  // One at a time, so that a bad record takes no good one with it.
  for (size_t index = 0; index < records.size(); ++index) {
    if (!co_await deliver(fetched, records.subspan(index, 1))) co_return false;
    co_await stop_if_overdrawn_by(proof_within_a_batch);
  }
  co_return true;
}

std::shared_ptr<detail::Delivery> ShardConsumer::make_delivery(const std::shared_ptr<Fetched>& fetched,
                                                               std::span<const Record> records) {
  return progress_.begin(records, fetched, std::chrono::milliseconds(fetched->reply.millis_behind_latest));
}

Task<ShardConsumer::Outcome> ShardConsumer::try_batch(const std::shared_ptr<Fetched>& fetched,
                                                      std::span<const Record> records) {
  Backoff backoff = handler_backoff(shared_.settings);
  int64_t attempts = 0;
  SinkDenial denial{shared_.settings.access_denied_grace};
  for (bool had_verdict_pause = false;;) {
    if (watch_.paused()) co_await until_resumed();
    if (!active() || progress_.any_rejected()) co_return Outcome::interrupted;
    const Instant started = shared_.runtime.now();
    const std::shared_ptr<detail::Delivery> delivery = make_delivery(fetched, records);
    const bool succeeded = co_await call("process", [&] { return handler_->process(Batch(delivery)); });
    const bool deferred = delivery->stage.exchange(Stage::returned) == Stage::deferred;
    if (succeeded) {
      if (!deferred) progress_.acknowledge(delivery->id);
      size_t bytes = 0;
      for (const Record& record : records) bytes += record.data().size();
      watch_.count_delivered(records.size(), bytes);
      watch_.metrics().note_task(true, started, records.size(), bytes);
      co_return Outcome::done;
    }
    watch_.metrics().note_task(false, started);
    progress_.withdraw(delivery->id);
    // A failure that the end of the tenure caused, such as a refused checkpoint, is not the record's fault.
    if (!active()) co_return Outcome::interrupted;
    const Findings findings = delivery->findings->read();
    if (findings.blame == Blame::set_up) throw Error(findings.failure.value());
    denial.throw_if_lasting(findings, shared_.runtime.now());
    if (findings.blame == Blame::nearly_every_record) {
      if (std::exchange(had_verdict_pause, true)) throw Error(findings.failure.value());
      co_await tenure_.changed().until([this] { return !active(); }, shared_.runtime.now() + verdict_pause);
      continue;
    }
    const bool stops = shared_.settings.on_handler_failure == FailureAction::stop;
    // Nobody is there to step in for a run that is to finish.
    if (stops && progress_.link()->run_has_set_end && has_unstorable_record(findings))
      throw Error(Errc::handler_failed, findings.failure->cause(), findings.failure->remedy());
    const bool counts = findings.blame == Blame::record || stops;
    if (counts && ++attempts == shared_.settings.max_handler_attempts) co_return Outcome::failed;
    co_await pause(backoff);
  }
}

Task<bool> ShardConsumer::give_up_on(const std::shared_ptr<Fetched>& fetched, std::span<const Record> record) {
  const std::string failure = last_failure_;
  watch_.forget_failures();
  const std::shared_ptr<detail::Delivery> delivery = make_delivery(fetched, record);
  const bool skip = shared_.settings.on_handler_failure == FailureAction::skip;
  if (!skip && !co_await call_until_it_succeeds("dead_letter",
                                                [&] { return handler_->dead_letter(Batch(delivery), failure); })) {
    progress_.withdraw(delivery->id);
    co_return false;
  }
  ++(skip ? shared_.counters.records_skipped : shared_.counters.records_dead_lettered);
  shared_.log.error("{} record {}/{} of {}: {}", skip ? "skipped" : "dead-lettered", record[0].sequence_number(),
                    record[0].sub_sequence_number(), tenure_.lease().key, failure);
  delivery->findings->add({.set_aside = 1, .failure = Error(Errc::handler_failed, failure)});
  progress_.acknowledge(delivery->id);
  co_return true;
}

Task<> ShardConsumer::end_shard(std::vector<kinesis::Shard> children) {
  if (watch_.paused()) co_await until_resumed();
  progress_.reach_end(std::move(children));
  for (Backoff backoff = handler_backoff(shared_.settings);; co_await pause(backoff)) {
    co_await settle_held_batches();
    if (!active() || progress_.any_rejected()) co_return;
    end_call_ = EndCall::made;
    if (co_await call("shard_ended", [this] { return handler_->shard_ended(); })) break;
  }
  end_call_ = EndCall::returned;
  co_await until_answered();
  co_await settle_held_batches();
  if (!progress_.all_acknowledged() || tenure_.state() == lost) co_return;
  const Result<> result = co_await attempt(progress_.finish());
  if (result) shared_.log.info("finished {}", tenure_.lease().key);
  if (!result && result.error().code() != Errc::lease_lost) throw result.error();
}

Task<> ShardConsumer::pause(Backoff& backoff) {
  co_await tenure_.changed().until([this] { return !active(); }, shared_.runtime.now() + backoff.next(shared_.runtime));
}

Task<> ShardConsumer::until_resumed() {
  watch_.forget_failures();
  co_await tenure_.changed().until([this] { return !watch_.paused() || !active(); });
}

Task<bool> ShardConsumer::call(std::string_view what, std::function<Task<>()> handler) {
  watch_.begin_call(what);
  try {
    co_await handler();
    watch_.end_call(true);
    co_return true;
  } catch (const TooLate&) {
    watch_.end_call(true);
    co_return false;
  } catch (const std::exception& error) {
    last_failure_ = error.what();
  } catch (...) {
    last_failure_ = "an exception that is not a std::exception";
  }
  watch_.end_call(false);
  ++shared_.counters.handler_failures;
  if (!progress_.starting_over()) shared_.log.warning("{} failed for {}: {}", what, tenure_.lease().key, last_failure_);
  co_return false;
}

Task<bool> ShardConsumer::call_until_it_succeeds(std::string_view what, std::function<Task<>()> handler) {
  for (Backoff backoff = handler_backoff(shared_.settings); active(); co_await pause(backoff)) {
    if (co_await call(what, handler)) co_return true;
  }
  co_return false;
}

}  // namespace tailrace::consumer
