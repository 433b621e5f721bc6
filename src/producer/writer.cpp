// When calls go out. writer_outcomes.cpp has what follows from their replies, and writer_reports.cpp the snapshot.
#include "producer/writer.hpp"

#include "source/kinesis/resend_promise.hpp"

namespace tailrace::producer {
namespace {

/// Each reply frees the next records of its keys. Sent at once, they would make ever more and ever smaller calls.
constexpr Duration least_gap_between_dispatches = 5ms;
/// A record in flight is held again in its request, as base64. So no call starts while this part of the budget is in
/// flight.
constexpr size_t budget_per_byte_in_flight = 4;

}  // namespace

Writer::Writer(kinesis::Stream& stream, Outbox& outbox, const ProducerOptions& options)
    : stream_(stream),
      runtime_(stream.client().runtime()),
      outbox_(outbox),
      options_(options),
      log_(options.log),
      layout_(stream, options.aggregate, [this] { follow_layout(); }),
      dispatch_moved_(runtime_),
      became_active_(runtime_),
      tasks_(runtime_) {
  outbox_.attach([this, mailbox = runtime_.mailbox()](Outbox::Urgency urgency) {
    const Duration linger = urgency == Outbox::Urgency::now ? 0ms : options_.linger;
    mailbox->post([this, linger] { dispatch_by(runtime_.now() + linger); });
  });
}

Task<> Writer::start() {
  if (options_.create_with_shards) co_await stream_.create(*options_.create_with_shards);
  co_await layout_.learn();
}

Task<> Writer::run() {
  outbox_.note_writer_thread();
  tasks_.spawn(layout_.keep_current());
  tasks_.spawn(dispatch_when_due());
  tasks_.spawn(report_every_second());
  co_await tasks_.join();
}

void Writer::follow_layout() {
  queues_.arrange(runtime_.now(), layout_.open_shards(), layout_.shard_count(), layout_.distributes_by_key());
  outbox_.set_record_limit(layout_.record_limit());
  schedule_ready();
  publish();
}

Instant Writer::paused_until() const { return std::max(throttle_.paused_until(), layout_.listing_awaited_until()); }

void Writer::dispatch_by(Instant time) {
  time = std::max(time, paused_until());
  if (calls_in_flight_ > 0) time = std::max(time, last_call_at_ + least_gap_between_dispatches);
  if (time >= dispatch_due_) return;
  dispatch_due_ = time;
  dispatch_moved_.notify();
}

bool Writer::is_in_sequence() const { return options_.single_shard_order && layout_.shard_count() == 1; }

bool Writer::may_start_call() const {
  if (is_in_sequence() && queues_.lanes().front()->entries_in_flight > 0) return false;
  return calls_in_flight_ < throttle_.limit() && bytes_in_flight_ < options_.memory_bytes / budget_per_byte_in_flight;
}

void Writer::schedule_ready() {
  if (!may_start_call()) return;  // The next reply will.
  if (const std::optional<Instant> time = queues_.next_send_time()) dispatch_by(std::max(*time, runtime_.now()));
}

Task<> Writer::dispatch_when_due() {
  for (;;) {
    while (runtime_.now() < dispatch_due_) co_await dispatch_moved_.wait(dispatch_due_);
    dispatch_due_ = Instant::max();
    dispatch();
  }
}

void Writer::dispatch() {
  const Instant now = runtime_.now();
  for (PendingPtr& record : outbox_.take_new()) {
    record->queued_at = now;
    queues_.add(std::move(record));
  }
  note_activity();

  if (queues_.next_send_time()) layout_.doubt_if_silent();
  CallPlanner::Rules rules{.aggregate = layout_.aggregates() && layout_.is_current(), .in_sequence = is_in_sequence()};
  if (rules.aggregate)
    rules.resend_promise = kinesis::make_resend_promise(layout_.fingerprint(), stream_.client().service_time());
  while (now >= paused_until() && may_start_call()) {
    PlannedCall call = planner_.plan(rules);
    if (call.entries.empty()) break;
    ++calls_in_flight_;
    bytes_in_flight_ += call.bytes;
    traffic_.entries_sent += call.entries.size();
    last_call_at_ = now;
    tasks_.spawn(send(std::move(call)));
  }
  schedule_ready();
}

}  // namespace tailrace::producer
