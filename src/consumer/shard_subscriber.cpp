#include "consumer/shard_subscriber.hpp"

#include <algorithm>

#include "base/runtime/backoff.hpp"
#include "base/text.hpp"
#include "fleet/context.hpp"

namespace tailrace::consumer {
namespace {

/// Kinesis allows one call a second for each consumer and shard.
constexpr Duration least_call_interval = 1050ms;
/// A subscription cannot be taken over for 5 s after it was made, so some refusals are normal when a lease moves.
constexpr int refusals_before_warning = 10;
constexpr int blanks_before_warning = 20;

}  // namespace

ShardSubscriber::ShardSubscriber(Registration& registration, const Shared& shared, ShardWatch& watch,
                                 std::shared_ptr<MemoryAccount> memory, const fleet::Lease& lease, Position position)
    : registration_(registration),
      runtime_(shared.runtime),
      settings_(shared.settings),
      log_(shared.log),
      watch_(watch),
      memory_(std::move(memory)),
      shard_id_(lease.shard_id()),
      doubts_(registration.stream(), shared.streams.identity(lease.stream_id()), shard_id_),
      aged_cursor_(registration.stream(), log_, lease),
      decoding_(decoding_for(lease, std::move(position), shared.settings)),
      cursor_(kinesis::cursor_after(decoding_.after, lease.start_at)) {}

Task<> ShardSubscriber::subscribe() {
  co_await runtime_.sleep(subscribe_at_ - runtime_.now());
  consumer_arn_.clear();
  co_await doubts_.confirm_stream();
  consumer_arn_ = co_await registration_.arn();
  subscribe_at_ = runtime_.now() + least_call_interval;
  subscription_.emplace(registration_.stream(), consumer_arn_, shard_id_, cursor_, settings_.subscription_idle_limit);
}

void ShardSubscriber::take_note(Fetched& fetched) {
  const kinesis::RecordsReply& reply = fetched.reply;
  const std::string& continuation = reply.truncated ? reply.last_sequence_number : reply.next_iterator;
  if (continuation.empty() ? reply.children.empty() : !all_digits(continuation))
    throw Error(Errc::corrupt_data, "Kinesis sent an event that neither continues the shard nor ends it");
  if (!continuation.empty()) cursor_ = {"AFTER_SEQUENCE_NUMBER", continuation};
  if (!reply.records.empty()) decoding_.after = reply.records.back().position();
  if (reply.next_iterator.empty()) subscription_.reset();
  aged_cursor_.note_read(reply);
  fetched.caught_up = reply.millis_behind_latest == 0 && !reply.next_iterator.empty();
}

/// Null if what came next was not an event with a list of records.
Task<std::shared_ptr<Fetched>> ShardSubscriber::receive() {
  if (co_await aged_cursor_.should_reopen(decoding_.after)) {
    cursor_ = {};
    subscription_.reset();
  }
  if (!subscription_) co_await subscribe();
  const std::optional<size_t> size = co_await subscription_->next_size();
  if (!size) {
    subscription_.reset();
    co_return nullptr;
  }
  Reservation reservation(memory_);
  while (!reservation.try_grow_to(*size * decoding_factor, true)) co_await watch_.wait_for_memory();
  std::optional<std::string> payload = co_await subscription_->read();
  if (!payload) co_return nullptr;
  std::shared_ptr<Fetched> fetched =
      co_await decode(runtime_, std::move(*payload), std::move(reservation), memory_->room(), decoding_);
  take_note(*fetched);
  doubts_.note_read();
  co_return fetched;
}

Task<std::shared_ptr<Fetched>> ShardSubscriber::next() {
  Backoff backoff(400ms, 5s);
  for (int refusals = 0, blanks = 0;;) {
    const bool was_flowing = subscription_.has_value();
    Result<std::shared_ptr<Fetched>> result = co_await attempt(receive());
    if (!result) disconnect();
    // The consumer, the shard and the stream are all "not found" alike, and only the shard's absence ends it.
    if (!result && result.error().code() == Errc::not_found && !consumer_arn_.empty()) {
      result = co_await attempt(doubts_.end_if_expired(memory_));
      if (result && !*result) registration_.report_missing(consumer_arn_);
    }
    if (result && *result) co_return std::move(*result);
    if (result && ++blanks % blanks_before_warning == 0)
      log_.warning("cannot read {}: its subscriptions keep ending without an event", shard_id_);
    if (result) continue;

    const Error& error = result.error();
    if (fleet::is_fatal(error)) throw Error(error);
    if (error.service_code() != "ResourceInUseException") {
      log_.warning("cannot read {}: {}", shard_id_, error.what());
      subscribe_at_ = std::max(subscribe_at_, runtime_.now() + backoff.next(runtime_));
    } else if (was_flowing || ++refusals % refusals_before_warning == 0) {
      log_.warning(
          "another reader has subscribed to {} as {}; unless the lease has just moved, give each application "
          "a consumer of its own",
          shard_id_, consumer_arn_);
    }
  }
}

}  // namespace tailrace::consumer
