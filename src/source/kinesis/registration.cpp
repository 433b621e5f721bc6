#include "source/kinesis/registration.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/runtime/backoff.hpp"
#include "base/text.hpp"
#include "source/kinesis/temporary_name.hpp"

namespace tailrace::kinesis {
namespace {

constexpr Duration activation_limit = 1min;
constexpr Duration removal_limit = 2s;
constexpr int refusals_before_giving_up = 3;

/// Kinesis would accept another stream's consumer, and deliver that stream's shards under our leases.
Task<> check_consumer_of(Stream& stream, std::string consumer_arn) {
  const StreamSummary summary = co_await stream.describe();
  if (consumer_arn.starts_with(summary.arn + "/consumer/")) co_return;
  throw Error(Errc::invalid_argument, fmt::format("'{}' is not the ARN of a consumer of {}", consumer_arn, summary.arn),
              "to read another account's stream, give the stream by its ARN too");
}

}  // namespace

Registration::Registration(Stream& stream, std::string consumer_arn, const Settings& settings, const Logger& log,
                           const std::string& application)
    : stream_(stream),
      log_(log),
      arn_(std::move(consumer_arn)),
      looking_(stream.client().runtime()),
      clearing_(stream.client().runtime()) {
  if (!arn_.empty()) {
    // The account and region are checked once the stream can be described.
    if (arn_.starts_with("arn:") && arn_.contains(fmt::format(":stream/{}/consumer/", stream.name()))) return;
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is not the ARN of a consumer of stream '{}'", arn_, stream.name()),
                fmt::format("`tailrace consumers list {}` shows them", stream.name()));
  }
  name_ = settings.consumer_name.empty() ? application : settings.consumer_name;
  temporary_ = name_.empty();
  if (temporary_) name_ = new_temporary_name(stream.client().runtime());
  if (!is_resource_name(name_) || name_.size() > 128) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' cannot name a fan-out consumer", name_),
                "set fanoutConfig.consumerName to up to 128 letters, digits, '_', '.' and '-'");
  }
}

Task<> Registration::clear_leftovers(Evidence enough) {
  if (const Result<size_t> result = co_await attempt(remove_leftovers(stream_, log_, enough, name_)); !result)
    log_.info("could not look for consumers that crashed readers have left: {}", result.error().what());
}

void Registration::begin_clearing_leftovers() {
  if (!std::exchange(began_clearing_, true)) clearing_.spawn(clear_leftovers(Evidence::process_gone));
}

// LimitExceededException stands for too many calls, too many consumers being created, and too many consumers. Only the
// first of these has a message that can be relied on.
Task<Registration::Attempt> Registration::try_to_register() {
  // Of workers that race to register it, all but one are refused, and all find it on their next look.
  const Result<Registered> registered = co_await attempt(stream_.register_consumer(name_));
  if (registered == Registered::now) log_.info("registered the consumer '{}'", name_);
  if (registered) co_return Attempt::registered;
  const Error& error = registered.error();
  if (error.service_code() != "LimitExceededException" || to_lower(error.cause()).contains("rate exceeded"))
    throw Error(error);
  co_return Attempt::no_room;
}

Task<> Registration::throw_if_full() {
  const Result<std::vector<StreamConsumer>> consumers = co_await attempt(stream_.list_consumers());
  if (!consumers && consumers.error().code() != Errc::access_denied) throw Error(consumers.error());
  std::string found = fmt::format("{}, or 50 with On-demand Advantage; naming them takes kinesis:ListStreamConsumers",
                                  usual_consumer_limit);
  std::string remedy = fmt::format("remove one with `tailrace consumers remove {} NAME`", stream_.name());
  if (!consumers) {
    // Five that are being created get the same refusal.
    if (std::cmp_less((co_await stream_.describe()).consumers, usual_consumer_limit)) co_return;
  } else {
    const auto may_change = [this](const auto& each) { return each.status != "ACTIVE" || each.name == name_; };
    if (std::ssize(*consumers) < usual_consumer_limit || std::ranges::any_of(*consumers, may_change)) co_return;
    std::vector<std::string_view> names;
    for (const StreamConsumer& consumer : *consumers) names.emplace_back(consumer.name);
    found = fmt::format("{}: {}", names.size(), fmt::join(names, ", "));
    Runtime& runtime = stream_.client().runtime();
    if (std::ranges::any_of(names, [&](auto name) { return registrant_of(name, runtime) == Registrant::unknown; }))
      remedy += fmt::format(", remove crashed readers' with `tailrace consumers prune {}`", stream_.name());
  }
  // A plain reader has no checkpoint to come back to. If its consumer was taken for a leftover, it waits for room.
  throw Error(temporary_ && was_registered_ ? Errc::limit_exceeded : Errc::conflict,
              fmt::format("cannot register '{}': stream '{}' is at its limit of fan-out consumers ({})", name_,
                          stream_.name(), found),
              remedy + ", or read by polling", "LimitExceededException");
}

Task<std::string> Registration::find_or_register() {
  Runtime& runtime = stream_.client().runtime();
  const Instant deadline = runtime.now() + activation_limit;
  if (temporary_) begin_clearing_leftovers();
  int refusals = 0;
  for (Backoff backoff(200ms, 2s);; co_await runtime.sleep(backoff.next(runtime))) {
    const std::optional<StreamConsumer> found = co_await stream_.find_consumer(name_);
    if (found && found->status == "ACTIVE") {
      // Only once we have a place of our own: a live reader that fails the test must find room to register again.
      if (!std::exchange(was_registered_, true) && temporary_) clearing_.spawn(clear_leftovers(Evidence::unused));
      co_return found->arn;
    }
    if (runtime.now() >= deadline) {
      const std::string_view missing = refusals > 0 ? "waiting for room on the stream" : "not registered";
      throw Error(Errc::unavailable,
                  fmt::format("the consumer '{}' is still {}", name_, found ? found->status : missing));
    }
    if (found || co_await try_to_register() == Attempt::registered) {
      refusals = 0;
      continue;
    }
    begin_clearing_leftovers();
    if (++refusals == 1)
      log_.info("stream '{}' has no room for another consumer; looking for leftovers", stream_.name());
    if (refusals >= refusals_before_giving_up && clearing_.size() == 0) co_await throw_if_full();
  }
}

Task<std::string> Registration::arn() {
  const Semaphore::Permit permit = co_await looking_.acquire();
  if (announced_ && !arn_.empty()) co_return arn_;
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
  clearing_.cancel();
  if (!temporary_ || !announced_) co_return;
  Runtime& runtime = stream_.client().runtime();
  bool removed = false;
  const auto remove = [&]() -> Task<> { removed = (co_await attempt(stream_.deregister_consumer(name_))).has_value(); };
  co_await race(runtime, remove(), runtime.sleep(removal_limit));
  if (!removed)
    log_.warning("could not remove a billed consumer: tailrace consumers remove {} {}", stream_.name(), name_);
}

}  // namespace tailrace::kinesis
