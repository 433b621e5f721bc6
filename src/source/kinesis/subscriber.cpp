#include <algorithm>

#include "aws/kinesis/subscription.hpp"
#include "base/failures.hpp"
#include "base/runtime/backoff.hpp"
#include "source/kinesis/reader.hpp"
#include "source/read_memory.hpp"

namespace tailrace::kinesis {
namespace {

/// Kinesis allows one call a second for each consumer and shard.
constexpr Duration least_call_interval = 1050ms;
/// A subscription cannot be taken over for 5 s after it was made, so some refusals are normal when a lease moves.
constexpr int refusals_before_warning = 10;
constexpr int blanks_before_warning = 20;

class Subscriber final : public Reader {
 public:
  using Reader::Reader;

  Task<std::shared_ptr<source::Page>> next() override {
    Backoff backoff(400ms, 5s);
    for (int refusals = 0, blanks = 0;;) {
      const bool was_flowing = subscription_.has_value();
      Result<std::shared_ptr<RecordsReply>> result = co_await attempt(receive());
      if (!result) disconnect();
      // The consumer, the shard and the stream are all "not found" alike, and only the shard's absence ends it.
      if (!result && result.error().code() == Errc::not_found && !consumer_arn_.empty()) {
        result = co_await attempt(end_if_expired());
        if (result && !*result) registration_.report_missing(consumer_arn_);
      }
      if (result && *result) co_return std::move(*result);
      if (result && ++blanks % blanks_before_warning == 0)
        context_.log.warning("cannot read {}: its subscriptions keep ending without an event", cursor_.shard_id());
      if (result) continue;

      const Error& error = result.error();
      if (is_fatal(error)) throw Error(error);
      if (falls_back_to_json(error)) continue;
      if (error.service_code() != "ResourceInUseException") {
        context_.log.warning("cannot read {}: {}", cursor_.shard_id(), error.what());
        subscribe_at_ = std::max(subscribe_at_, runtime_.now() + backoff.next(runtime_));
      } else if (was_flowing || ++refusals % refusals_before_warning == 0) {
        context_.log.warning(
            "another reader has subscribed to {} as {}; unless the lease has just moved, give each application "
            "a consumer of its own",
            cursor_.shard_id(), consumer_arn_);
      }
    }
  }

  void disconnect() override {
    subscription_.reset();
    doubt_stream();
  }

 private:
  Task<> subscribe() {
    co_await runtime_.sleep(subscribe_at_ - runtime_.now());
    consumer_arn_.clear();
    encoding_.reset();
    co_await confirm_stream();
    consumer_arn_ = co_await registration_.arn();
    subscribe_at_ = runtime_.now() + least_call_interval;
    subscription_.emplace(context_.stream, consumer_arn_, cursor_.shard_id(), cursor_.start(),
                          encoding_.emplace(context_.encoding.current()), context_.settings.subscription_idle_limit);
  }

  /// Null if what came next was not an event with a list of records.
  Task<std::shared_ptr<RecordsReply>> receive() {
    if (const Position& passed = cursor_.decoding().after; co_await aged_cursor_.is_stuck_after(passed)) {
      cursor_.restart_at({}, passed);
      subscription_.reset();
    }
    if (!subscription_) co_await subscribe();
    const std::optional<size_t> size = co_await subscription_->next_size();
    if (!size) {
      subscription_.reset();
      co_return nullptr;
    }
    Reservation reservation(options_.memory);
    while (!reservation.try_grow_to(*size * decoding_factor, true))
      co_await source::wait_for_memory(runtime_, options_);
    std::optional<std::string> payload = co_await subscription_->read();
    if (!payload) co_return nullptr;
    std::shared_ptr<RecordsReply> event = co_await decode(std::move(*payload), std::move(reservation));
    cursor_.advance_past_event(*event);
    aged_cursor_.note_read(*event);
    if (event->next_iterator.empty()) subscription_.reset();
    co_return event;
  }

  Registration& registration_ = context_.registration.value();
  /// Empty until a subscription has been asked for.
  std::string consumer_arn_;
  Instant subscribe_at_{};
  std::optional<Subscription> subscription_;
};

}  // namespace

std::unique_ptr<source::ShardReader> open_subscriber(StreamContext& context, const source::ReadOptions& options) {
  return std::make_unique<Subscriber>(context, options);
}

}  // namespace tailrace::kinesis
