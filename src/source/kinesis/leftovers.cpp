#include "source/kinesis/leftovers.hpp"

#include <algorithm>

#include "aws/kinesis/subscription.hpp"
#include "base/runtime/task_group.hpp"
#include "source/kinesis/shard.hpp"
#include "source/kinesis/temporary_name.hpp"

namespace tailrace::kinesis {
namespace {

/// A younger consumer's reader may not have subscribed yet.
constexpr Duration least_age_to_test = 1min;
/// A reader subscribes again at once when it is told, and after 30 s if its connection only falls silent.
constexpr Duration time_to_take_back = 45s;
constexpr Duration longest_silence_in_test = 20s;
/// Each holds an event in memory, outside the budget.
constexpr size_t concurrent_tests = 5;

std::optional<std::string> shard_to_test(const std::vector<Shard>& shards, Evidence enough) {
  const auto is_listed = [&](const std::string& id) { return std::ranges::contains(shards, id, &Shard::id); };
  auto found = std::ranges::find_if(
      shards, [&](const Shard& shard) { return shard.open && std::ranges::none_of(shard.parents, is_listed); });
  if (found == shards.end() && enough == Evidence::seems_unused) found = std::ranges::find(shards, true, &Shard::open);
  return found == shards.end() ? std::nullopt : std::optional(found->id);
}

// Kinesis does not say whether a consumer is in use, but it lets a new subscription take over from an old one. A plain
// reader reads every shard, and takes its subscription back five seconds after losing it. So if ours lasts, nobody is
// reading. That is no proof of death: the reader may be suspended, or blocked on its output. Such a reader finds its
// consumer gone, registers it again, and goes on from its last record.
Task<bool> is_unused(Stream& stream, std::string consumer_arn, Evidence enough) {
  Runtime& runtime = stream.client().runtime();
  const std::optional<std::string> shard_id = shard_to_test(co_await list_shards(stream), enough);
  if (!shard_id) co_return false;
  Subscription subscription(stream, std::move(consumer_arn), *shard_id, {.type = "LATEST"}, Encoding::json,
                            longest_silence_in_test);
  // The time counts from the first frame, and a frame after it is over shows that the subscription is still ours.
  for (std::optional<Instant> since; co_await subscription.next_size();) {
    co_await subscription.read();
    if (!since) since = runtime.now();
    if (runtime.now() - *since >= time_to_take_back) co_return true;
  }
  co_return false;
}

Task<> remove_if_leftover(Stream& stream, const Logger& log, const StreamConsumer& consumer, Evidence enough,
                          size_t& removed) {
  Runtime& runtime = stream.client().runtime();
  const bool certain = registrant_of(consumer.name, runtime) == Registrant::dead;
  if (!certain) {
    const Duration age = stream.client().service_time() - consumer.created;
    co_await runtime.sleep(std::min(least_age_to_test - age, least_age_to_test));
    if (!co_await is_unused(stream, consumer.arn, enough)) co_return;
  }
  co_await stream.deregister_consumer(consumer.name);
  log.info("removed the consumer '{}', which AWS was still billing: {}", consumer.name,
           certain ? "its reader has died" : "no reader uses it");
  ++removed;
}

}  // namespace

Task<size_t> remove_leftovers(Stream& stream, const Logger& log, Evidence enough, std::string own_name) {
  Runtime& runtime = stream.client().runtime();
  std::vector<StreamConsumer> dead;
  std::vector<StreamConsumer> unknown;
  for (StreamConsumer& consumer : co_await stream.list_consumers()) {
    if (consumer.name == own_name || consumer.status == "DELETING") continue;
    const Registrant registrant = registrant_of(consumer.name, runtime);
    if (registrant == Registrant::dead)
      dead.push_back(std::move(consumer));
    else if (registrant == Registrant::unknown && enough != Evidence::process_gone)
      unknown.push_back(std::move(consumer));
  }
  std::ranges::sort(unknown, {}, &StreamConsumer::created);

  size_t removed = 0;
  const auto handle = [&](const StreamConsumer& consumer) -> Task<> {
    const Result<> result = co_await attempt(remove_if_leftover(stream, log, consumer, enough, removed));
    // Its reader has taken the subscription back, or somebody else has removed it.
    if (result || result.error().service_code() == "ResourceInUseException" || result.error().code() == Errc::not_found)
      co_return;
    log.warning("left the consumer '{}', which may be a crashed reader's: {}", consumer.name, result.error().what());
  };
  co_await for_each_concurrently(runtime, dead, 1, handle);
  co_await for_each_concurrently(runtime, unknown, concurrent_tests, handle);
  co_return removed;
}

}  // namespace tailrace::kinesis
