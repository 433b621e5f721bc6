#include "consumer/delivery/page_delivery.hpp"

#include <fmt/format.h>

#include "consumer/delivery/dead_letter_outlet.hpp"
#include "consumer/delivery/set_up_checks.hpp"

namespace tailrace::consumer {
namespace {

using Stage = detail::Delivery::Stage;
using Cause = BatchReport::Cause;

/// A batch that is tried one record at a time may have its bad records first, so it takes more to judge it midway.
constexpr int64_t proof_within_a_batch = 100;

/// A sink has found that it can never store one of the batch's records, and has nowhere else to put it.
bool has_unstorable_record(const BatchReport& report) {
  return report.failure && report.cause == Cause::record && report.set_aside == 0;
}

/// Only a sink reports this. What a handler of the user's own throws is never judged by its code.
bool is_denial(const BatchReport& report) {
  return report.cause == Cause::passing_fault && report.failure && report.failure->code() == Errc::access_denied;
}

class PageDelivery {
 public:
  PageDelivery(HandlerSession& session, std::shared_ptr<const source::Page> page)
      : session_(session), progress_(session.progress), settings_(session.context.settings), page_(std::move(page)) {}

  Task<Attempt> run() {
    std::span<const Record> rest = page_->records;
    if (rest.empty() && settings_.deliver_empty_batches && !page_->ends_shard) co_return co_await deliver_empty_batch();
    if (rest.empty()) shard_.metrics.note_task(true, now());
    while (!rest.empty()) {
      if (!co_await may_go_on()) co_return Attempt::interrupted;
      const Step step = failures_.next_step(rest, shard_.tenure.lease().orders);
      const size_t passed = co_await take(step.action, rest.first(step.records));
      if (passed == 0) continue;
      const bool was_suspect = failures_.has_suspects();
      note_passed(rest[passed - 1].position());
      rest = rest.subspan(passed);
      // Between the records of a batch that is being tried one at a time.
      if (was_suspect || step.action != Action::deliver) co_await stop_if_overdrawn_by(session_, proof_within_a_batch);
    }
    co_return Attempt::succeeded;
  }

 private:
  using Step = FailureTracker::Step;
  using Action = FailureTracker::Action;

  Instant now() const { return session_.context.runtime.now(); }

  Task<bool> may_go_on() {
    co_await session_.wait_while_paused();
    co_return session_.active() && !progress_.any_rejected();
  }

  /// Returns how many of the records are now behind us.
  Task<size_t> take(Action action, std::span<const Record> records) {
    if (action == Action::pass_skipped || action == Action::pass_set_aside) {
      pass_over(action, records);
      co_return records.size();
    }
    records = records.first(session_.stop.claim(records.size()));
    if (records.empty()) {
      // Another shard has claimed the last of `stopAfterRecords`, and gives it back only if it fails.
      co_await shard_.tenure.changed().wait(now() + 1s);
      co_return 0;
    }
    if (co_await (action == Action::deliver ? deliver(records) : set_aside(records)) == Attempt::succeeded) {
      session_.stop.count_delivered(records.size());
      co_return records.size();
    }
    session_.stop.give_back(records.size());
    co_return 0;
  }

  void note_passed(const Position& last) {
    backoff_.reset();
    denied_since_.reset();
    waited_for_other_shards_ = false;
    if (!failures_.note_passed(last)) return;
    shard_.tenure.note_failing(std::nullopt);
    shard_.restarts.reset();
    shard_.stalls.forget_failures();
  }

  Task<Attempt> deliver_empty_batch() {
    for (int64_t attempts = 1; co_await may_go_on(); ++attempts) {
      if (co_await try_once(progress_.begin({}, page_, page_->lag)) == Attempt::succeeded) co_return Attempt::succeeded;
      if (attempts == settings_.max_handler_attempts && session_.active()) {
        if (settings_.on_handler_failure == FailureAction::stop) throw out_of_attempts();
        co_return Attempt::succeeded;
      }
      co_await session_.back_off(backoff_);
    }
    co_return Attempt::interrupted;
  }

  Error out_of_attempts() const {
    return {Errc::handler_failed, fmt::format("the handler of {} failed {} times: {}", shard_.key(),
                                              settings_.max_handler_attempts, session_.last_failure())};
  }

  Task<Attempt> try_once(std::shared_ptr<detail::Delivery> delivery) {
    const Instant started = now();
    if (!delivery->records.empty()) shard_.tenure.note_records();
    const Attempt outcome =
        co_await session_.call("process", [&] { return session_.handler->process(Batch(delivery)); });
    const bool deferred = delivery->stage.exchange(Stage::returned) == Stage::deferred;
    if (outcome != Attempt::succeeded) {
      shard_.metrics.note_task(false, started);
      progress_.withdraw(delivery->id);
      co_return outcome;
    }
    if (!deferred) progress_.acknowledge(delivery->id);
    const size_t records = delivery->records.size();
    size_t bytes = 0;
    for (const Record& record : delivery->records) bytes += record.data().size();
    shard_.tenure.count_delivered(bytes);
    shard_.records_delivered += records;
    shard_.bytes_delivered += bytes;
    session_.context.counters.add(&ConsumerStats::records_delivered, records);
    session_.context.counters.add(&ConsumerStats::bytes_delivered, bytes);
    shard_.metrics.note_task(true, started, records, bytes);
    co_return outcome;
  }

  /// One attempt, and the pause after it if it fails.
  Task<Attempt> deliver(std::span<const Record> records) {
    const std::shared_ptr<detail::Delivery> delivery = progress_.begin(records, page_, page_->lag);
    const Attempt outcome = co_await try_once(delivery);
    // A failure that the end of the tenure caused, such as a refused checkpoint, is not the record's fault.
    if (outcome != Attempt::failed || !session_.holds_shard()) co_return outcome;

    const BatchReport report = delivery->report->read();
    denied_since_ = is_denial(report) ? denied_since_.value_or(now()) : std::optional<Instant>();
    if (report.cause == Cause::set_up || (denied_since_ && now() - *denied_since_ >= settings_.access_denied_grace))
      throw Error(report.failure.value());
    if (report.cause == Cause::nearly_every_record) {
      if (std::exchange(waited_for_other_shards_, true)) throw Error(report.failure.value());
      co_await session_.wait_for(time_for_other_shards);
      co_return outcome;
    }
    // A run that is to end by itself has nobody watching who could deal with the record.
    if (!failures_.sets_aside() && session_.stop.has_set_end() && has_unstorable_record(report))
      throw Error(Errc::handler_failed, report.failure->cause(), report.failure->remedy());

    // An outage must not use up the attempts, or it would have good records skipped or blamed.
    if (report.cause == Cause::record || failures_.stops_run()) co_await count_failure(Batch(delivery));
    if (failures_.is_closing_in() && report.cause == Cause::record) {
      backoff_.reset();
      if (failures_.sets_aside()) co_return outcome;
    }
    co_await session_.back_off(backoff_);
    co_return outcome;
  }

  Task<> count_failure(Batch batch) {
    if (failures_.note_failure(batch.records(), session_.last_failure()) == FailureTracker::Verdict::stop_run)
      throw out_of_attempts();
    if (failures_.needs_trial()) failures_.note_trial(co_await session_.handler->fails_by_itself(batch));
    session_.report_failing_record();
  }

  void pass_over(Action action, std::span<const Record> records) {
    const Position last = records.back().position();
    if (action == Action::pass_set_aside) return progress_.pass_over(last, Progress::Passing::as_set_aside);
    progress_.pass_over(last, Progress::Passing::for_good);
    // A new handler can come by the same records again.
    if (last <= shard_.skipped_through) return;
    shard_.skipped_through = last;
    session_.context.counters.add(&ConsumerStats::records_skipped, records.size());
    session_.context.log.warning("skipped {} of the records of {}, through {}, as an operator has asked",
                                 records.size(), shard_.key(), format_position(last));
  }

  /// Skips or dead-letters one record.
  Task<Attempt> set_aside(std::span<const Record> record) {
    const Context& context = session_.context;
    const std::string failure = failures_.last_failure();
    shard_.stalls.forget_failures();
    const std::shared_ptr<detail::Delivery> delivery = progress_.begin(record, page_, page_->lag);
    const bool skip = settings_.on_handler_failure == FailureAction::skip;
    const auto dead_letter = [&] { return context.dead_letters.send(Batch(delivery), failure); };
    if (!skip && co_await session_.call_until_it_succeeds("dead_letter", dead_letter) != Attempt::succeeded) {
      progress_.withdraw(delivery->id);
      co_return Attempt::interrupted;
    }
    context.counters.add(skip ? &ConsumerStats::records_skipped : &ConsumerStats::records_dead_lettered);
    context.log.error("{} record {} of {}: {}", skip ? "skipped" : "dead-lettered",
                      format_position(record[0].position()), shard_.key(), failure);
    failures_.note_set_aside(record[0].position(), shard_.tenure.lease().checkpoint);
    delivery->report->add({.set_aside = 1, .failure = Error(Errc::handler_failed, failure)});
    progress_.acknowledge_as_passed_over(delivery->id);
    co_return Attempt::succeeded;
  }

  HandlerSession& session_;
  Progress& progress_;
  const Settings& settings_;
  std::shared_ptr<const source::Page> page_;
  HeldShard& shard_ = session_.shard;
  FailureTracker& failures_ = shard_.failures;
  /// These three are of the failures in a row.
  Backoff backoff_ = handler_backoff(settings_);
  std::optional<Instant> denied_since_;
  bool waited_for_other_shards_ = false;
};

}  // namespace

Task<Attempt> deliver_page(HandlerSession& session, std::shared_ptr<const source::Page> page) {
  PageDelivery delivery(session, std::move(page));
  co_return co_await delivery.run();
}

}  // namespace tailrace::consumer
