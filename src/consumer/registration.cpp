#include "consumer/registration.hpp"

#include <fmt/format.h>

#include "runtime/backoff.hpp"
#include "runtime/task_group.hpp"
#include "support/text.hpp"

namespace tailrace::consumer {
namespace {

constexpr Duration activation_limit = 1min;
constexpr Duration removal_limit = 2s;

/// Kinesis would accept another stream's consumer, and deliver that stream's shards under our leases.
Task<> check_consumer_of(kinesis::Stream& stream, std::string consumer_arn) {
  const kinesis::StreamSummary summary = co_await stream.describe();
  if (consumer_arn.starts_with(summary.arn + "/consumer/")) co_return;
  throw Error(Errc::invalid_argument, fmt::format("'{}' is not the ARN of a consumer of {}", consumer_arn, summary.arn),
              "to read another account's stream, give the stream by its ARN too");
}

}  // namespace

Registration::Registration(kinesis::Stream& stream, std::string consumer_arn, const Settings& settings,
                           const Logger& log, const std::string& application)
    : stream_(stream), log_(log), arn_(std::move(consumer_arn)), looked_(stream.client().runtime()) {
  if (!arn_.empty()) {
    // The account and region are checked once the stream can be described.
    if (arn_.starts_with("arn:") && arn_.contains(fmt::format(":stream/{}/consumer/", stream.name()))) return;
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is not the ARN of a consumer of stream '{}'", arn_, stream.name()),
                fmt::format("`tailrace consumers list {}` shows them", stream.name()));
  }
  name_ = settings.consumer_name.empty() ? application : settings.consumer_name;
  temporary_ = name_.empty();
  if (temporary_) name_ = fmt::format("tailrace-temporary-{:016x}", stream.client().runtime().random());
  if (!is_resource_name(name_) || name_.size() > 128) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' cannot name a fan-out consumer", name_),
                "set fanoutConfig.consumerName to up to 128 letters, digits, '_', '.' and '-'");
  }
}

Task<std::string> Registration::find_or_register() {
  Runtime& runtime = stream_.client().runtime();
  const Instant deadline = runtime.now() + activation_limit;
  for (Backoff backoff(200ms, 2s);; co_await runtime.sleep(backoff.next(runtime))) {
    const std::optional<kinesis::StreamConsumer> found = co_await stream_.find_consumer(name_);
    if (found && found->status == "ACTIVE") co_return found->arn;
    if (runtime.now() >= deadline) {
      throw Error(Errc::unavailable,
                  fmt::format("the consumer '{}' is still {}", name_, found ? found->status : "not registered"));
    }
    // Of workers that race to register it, all but one are refused, and all find it on their next look.
    if (!found && co_await stream_.register_consumer(name_)) log_.info("registered the consumer '{}'", name_);
  }
}

Task<std::string> Registration::arn() {
  co_await looked_.until([this] { return !looking_; });
  if (announced_ && !arn_.empty()) co_return arn_;
  looking_ = true;
  const Pending on_exit([this] {
    looking_ = false;
    looked_.notify();
  });
  if (name_.empty()) co_await check_consumer_of(stream_, arn_);
  if (!std::exchange(announced_, true)) {
    log_.info("reading stream '{}' by enhanced fan-out as '{}', which AWS bills by the shard-hour and the GB{}",
              stream_.name(), name_.empty() ? arn_ : name_,
              temporary_ ? "; a clean stop removes this consumer" : "; see `tailrace consumers --help`");
  }
  if (arn_.empty()) arn_ = co_await find_or_register();
  co_return arn_;
}

void Registration::report_missing(const std::string& missing_arn) {
  if (name_.empty()) {
    throw Error(Errc::not_found, fmt::format("the consumer {} is not registered", arn_),
                "register one, and put its ARN in fanoutConfig.consumerArn");
  }
  if (missing_arn != arn_) return;
  log_.warning("the consumer '{}' of stream '{}' has gone, so it will be registered again", name_, stream_.name());
  arn_.clear();
}

Task<> Registration::remove_if_temporary() {
  if (!temporary_ || !announced_) co_return;
  Runtime& runtime = stream_.client().runtime();
  bool removed = false;
  const auto remove = [&]() -> Task<> { removed = (co_await attempt(stream_.deregister_consumer(name_))).has_value(); };
  co_await race(runtime, remove(), runtime.sleep(removal_limit));
  if (!removed)
    log_.warning("could not remove a billed consumer: tailrace consumers remove {} {}", stream_.name(), name_);
}

}  // namespace tailrace::consumer
