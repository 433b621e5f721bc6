#include "consumer/delivery/page_delivery.hpp"

#include <fmt/format.h>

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
    if (rest.empty() && settings_.deliver_empty_batches && !page_->ends_shard) co_return co_await deliver(rest);
    if (rest.empty()) session_.shard.metrics.note_task(true, now());

    while (!rest.empty() && session_.active()) {
      const size_t count = session_.stop.claim(rest.size());
      if (count == 0) {
        // Another shard has claimed the last of `stopAfterRecords`, and gives it back only if it loses its lease.
        co_await session_.shard.tenure.changed().wait(now() + 1s);
      } else if (co_await deliver(rest.first(count)) == Attempt::succeeded) {
        session_.stop.count_delivered(count);
        rest = rest.subspan(count);
      } else {
        session_.stop.give_back(count);
        break;
      }
    }
    co_return rest.empty() ? Attempt::succeeded : Attempt::interrupted;
  }

 private:
  Instant now() const { return session_.context.runtime.now(); }

  Task<Attempt> deliver(std::span<const Record> records) {
    if (const Attempt outcome = co_await try_repeatedly(records); outcome != Attempt::failed) co_return outcome;
    if (settings_.on_handler_failure == FailureAction::stop) {
      throw Error(Errc::handler_failed, fmt::format("the handler of {} failed {} times: {}", session_.shard.key(),
                                                    settings_.max_handler_attempts, session_.last_failure()));
    }
    if (records.size() == 1) co_return co_await set_aside(records);
    // One at a time, so that a bad record takes no good one with it.
    for (size_t index = 0; index < records.size(); ++index) {
      if (co_await deliver(records.subspan(index, 1)) != Attempt::succeeded) co_return Attempt::interrupted;
      co_await stop_if_overdrawn_by(session_, proof_within_a_batch);
    }
    co_return Attempt::succeeded;
  }

  Task<Attempt> try_once(std::shared_ptr<detail::Delivery> delivery) {
    HeldShard& shard = session_.shard;
    const Instant started = now();
    const Attempt outcome =
        co_await session_.call("process", [&] { return session_.handler->process(Batch(delivery)); });
    const bool deferred = delivery->stage.exchange(Stage::returned) == Stage::deferred;
    if (outcome != Attempt::succeeded) {
      shard.metrics.note_task(false, started);
      progress_.withdraw(delivery->id);
      co_return outcome;
    }
    if (!deferred) progress_.acknowledge(delivery->id);
    const size_t records = delivery->records.size();
    size_t bytes = 0;
    for (const Record& record : delivery->records) bytes += record.data().size();
    shard.tenure.count_delivered(bytes);
    shard.records_delivered += records;
    shard.bytes_delivered += bytes;
    session_.context.counters.add(&ConsumerStats::records_delivered, records);
    session_.context.counters.add(&ConsumerStats::bytes_delivered, bytes);
    shard.metrics.note_task(true, started, records, bytes);
    co_return outcome;
  }

  /// Returns `failed` once the attempts that count have run out.
  Task<Attempt> try_repeatedly(std::span<const Record> records) {
    Backoff backoff = handler_backoff(settings_);
    const bool stops = settings_.on_handler_failure == FailureAction::stop;
    int64_t attempts = 0;
    std::optional<Instant> denied_since;
    for (bool waited_for_other_shards = false;;) {
      co_await session_.wait_while_paused();
      if (!session_.active() || progress_.any_rejected()) co_return Attempt::interrupted;
      const std::shared_ptr<detail::Delivery> delivery = progress_.begin(records, page_, page_->lag);
      if (co_await try_once(delivery) == Attempt::succeeded) co_return Attempt::succeeded;
      // A failure that the end of the tenure caused, such as a refused checkpoint, is not the record's fault.
      if (!session_.active()) co_return Attempt::interrupted;

      const BatchReport report = delivery->report->read();
      denied_since = is_denial(report) ? denied_since.value_or(now()) : std::optional<Instant>();
      if (report.cause == Cause::set_up || (denied_since && now() - *denied_since >= settings_.access_denied_grace))
        throw Error(report.failure.value());
      if (report.cause == Cause::nearly_every_record) {
        if (std::exchange(waited_for_other_shards, true)) throw Error(report.failure.value());
        co_await session_.wait_for(time_for_other_shards);
        continue;
      }
      // A run that is to end by itself has nobody watching who could deal with the record.
      if (stops && session_.stop.has_set_end() && has_unstorable_record(report))
        throw Error(Errc::handler_failed, report.failure->cause(), report.failure->remedy());
      // An outage must not use up the attempts, or it would have good records skipped.
      const bool counts = report.cause == Cause::record || stops;
      if (counts && ++attempts == settings_.max_handler_attempts) co_return Attempt::failed;
      co_await session_.back_off(backoff);
    }
  }

  /// Skips or dead-letters one record.
  Task<Attempt> set_aside(std::span<const Record> record) {
    const Context& context = session_.context;
    const std::string failure = session_.last_failure();
    session_.shard.stalls.forget_failures();
    const std::shared_ptr<detail::Delivery> delivery = progress_.begin(record, page_, page_->lag);
    const bool skip = settings_.on_handler_failure == FailureAction::skip;
    const auto dead_letter = [&] { return session_.handler->dead_letter(Batch(delivery), failure); };
    if (!skip && co_await session_.call_until_it_succeeds("dead_letter", dead_letter) != Attempt::succeeded) {
      progress_.withdraw(delivery->id);
      co_return Attempt::interrupted;
    }
    context.counters.add(skip ? &ConsumerStats::records_skipped : &ConsumerStats::records_dead_lettered);
    context.log.error("{} record {}/{} of {}: {}", skip ? "skipped" : "dead-lettered", record[0].sequence_number(),
                      record[0].sub_sequence_number(), session_.shard.key(), failure);
    delivery->report->add({.set_aside = 1, .failure = Error(Errc::handler_failed, failure)});
    progress_.acknowledge(delivery->id);
    co_return Attempt::succeeded;
  }

  HandlerSession& session_;
  Progress& progress_;
  const Settings& settings_;
  std::shared_ptr<const source::Page> page_;
};

}  // namespace

Task<Attempt> deliver_page(HandlerSession& session, std::shared_ptr<const source::Page> page) {
  PageDelivery delivery(session, std::move(page));
  co_return co_await delivery.run();
}

}  // namespace tailrace::consumer
