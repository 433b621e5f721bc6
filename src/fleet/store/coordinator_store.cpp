#include "fleet/store/coordinator_store.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::fleet {
namespace {

using dynamodb::Expressions;
using Value = AttributeValue;

/// Tells a Java leader that this worker understands the single table.
constexpr int support_code = 1;
/// An expression can have 4 KB.
constexpr size_t starts_per_update = 50;

Item lock_values(const LeaderLock& lock, const std::string& seen_version) {
  return {{":me", lock.owner},
          {":duration", std::to_string(to_millis(lock.duration))},
          {":version", lock.version},
          {":seen", seen_version}};
}

}  // namespace

Item item_of(const LeaderLock& lock) {
  Item item{{"leaseKey", lock_key},
            {"entityType", "LEADER"},
            {"ownerName", lock.owner},
            {"leaseDuration", std::to_string(to_millis(lock.duration))},
            {"recordVersionNumber", lock.version}};
  if (lock.sent_at) item[send_time_attribute] = format_send_time(*lock.sent_at, lock.version);
  return item;
}

Item CoordinatorStore::to_stored(Item item) const {
  auto key = item.extract("leaseKey");
  key.key() = key_attribute_;
  item.insert(std::move(key));
  return item;
}

Item CoordinatorStore::from_stored(Item item) const {
  if (key_attribute_ == "leaseKey") return item;
  const std::string key = dynamodb::find_text(item, key_attribute_);
  item.erase(key_attribute_);
  item["leaseKey"] = key;
  if (key_attribute_ == "wid") item.try_emplace("entityType", "WORKER_METRIC_STATS");
  if (key == lock_key) item.try_emplace("entityType", "LEADER");
  if (key == VersionMigration::key()) item.try_emplace("entityType", "CLIENT_VERSION_MIGRATION");
  if (key == TableMigration::key()) item.try_emplace("entityType", "TABLE_MIGRATION");
  if (item.contains("streamId")) item.try_emplace("entityType", "STREAM");
  return item;
}

Task<std::optional<Item>> CoordinatorStore::get(std::string key, aws::RetryPolicy retry,
                                                dynamodb::Consistency consistency) {
  dynamodb::Table& table = key == lock_key ? lock_ : table_;
  std::optional<Item> item = co_await table.get(key_of(key), retry, consistency);
  co_return item ? std::optional(from_stored(std::move(*item))) : std::nullopt;
}

Task<std::vector<Item>> CoordinatorStore::scan(aws::RetryPolicy retry) {
  std::vector<Item> items = co_await empty_if_table_is_gone(scans_.read_all({}, retry));
  for (Item& item : items) item = from_stored(std::move(item));
  co_return items;
}

Task<std::optional<LeaderLock>> CoordinatorStore::get_lock(aws::RetryPolicy retry, dynamodb::Consistency consistency) {
  co_return (co_await get(lock_key, retry, consistency)).transform(read_lock);
}

Task<LockResult> CoordinatorStore::lock_result(dynamodb::WriteResult result, aws::RetryPolicy retry) {
  if (result.applied) co_return LockResult{WriteOutcome::applied};
  if (result.item) co_return LockResult{WriteOutcome::condition_failed, read_lock(*result.item)};
  co_return LockResult{WriteOutcome::condition_failed, co_await get_lock(retry)};
}

Task<LockResult> CoordinatorStore::take_lock(std::optional<LeaderLock> seen, LeaderLock mine, aws::RetryPolicy retry) {
  const Expressions unchanged{.condition = seen ? "#recordVersionNumber = :seen" : "attribute_not_exists(#ownerName)",
                              .values = lock_values(mine, seen ? seen->version : "")};
  co_return co_await lock_result(co_await lock_.put(to_stored(item_of(mine)), unchanged, retry), retry);
}

Task<LockResult> CoordinatorStore::extend_lock(std::string seen_version, LeaderLock mine, aws::RetryPolicy retry) {
  Expressions heartbeat{.update = "SET #leaseDuration = :duration, #recordVersionNumber = :version",
                        .condition = "#recordVersionNumber = :seen AND #ownerName = :me",
                        .values = lock_values(mine, seen_version)};
  if (mine.sent_at) {
    heartbeat.update += fmt::format(", #{} = :sent_at", send_time_attribute);
    heartbeat.values[":sent_at"] = format_send_time(*mine.sent_at, mine.version);
  }
  heartbeat.update +=
      mine.quiet ? fmt::format(", #{} = :version", quiet_attribute) : fmt::format(" REMOVE #{}", quiet_attribute);
  co_return co_await lock_result(co_await lock_.update(key_of(lock_key), heartbeat, retry), retry);
}

Task<> CoordinatorStore::delete_lock(std::string version, std::string other_version, aws::RetryPolicy retry) {
  const Expressions mine{.condition = "#recordVersionNumber = :one OR #recordVersionNumber = :other",
                         .values = {{":one", version}, {":other", other_version}}};
  co_await empty_if_table_is_gone(lock_.remove(key_of(lock_key), mine, retry));
}

Task<> CoordinatorStore::put_report(WorkerReport report, aws::RetryPolicy retry) {
  Value::List samples;
  for (const double sample : report.cpu) samples.emplace_back(Value::Number{fmt::format("{:.6f}", sample)});
  // To Java, -1 is a period without a sample, and its leader gives no leases to a worker whose newest sample is that.
  if (!report.takes_leases) samples.emplace_back(-1);
  Item metrics;
  Item limits;
  if (!samples.empty()) {
    metrics["C"] = std::move(samples);
    limits["C"] = Value::List{static_cast<int>(report.cpu_limit)};
  }
  const Expressions update{
      .update =
          "SET #entityType = :kind, #lut = :time, #slu = :time, #tailraceLut = :time, #tailraceOrdersLut = :time, "
          "#sup = :support, #sts = :metrics, #opr = :limits",
      .values = {{":kind", "WORKER_METRIC_STATS"},
                 {":time", report.time},
                 {":support", support_code},
                 {":metrics", metrics},
                 {":limits", limits}}};
  co_await reports_.update(key_of(report.id), update, retry);
}

Task<> CoordinatorStore::delete_report(WorkerReport seen, aws::RetryPolicy retry) {
  const Expressions unchanged{.condition = "#lut = :seen", .values = {{":seen", seen.time}}};
  co_await empty_if_table_is_gone(reports_.remove(key_of(seen.id), unchanged, retry));
}

Task<WriteOutcome> CoordinatorStore::create(Item item) {
  const Expressions absent{.condition = "attribute_not_exists(#" + key_attribute_ + ")"};
  co_return outcome_of(co_await table_.put(to_stored(std::move(item)), absent));
}

// Java tests only the state. But a migration can leave a state and come back to it while our write is delayed, so we
// test the time of the transition too.
Task<WriteOutcome> CoordinatorStore::change_state(Item seen, Item next, std::string attribute) {
  const Expressions change{.update = "SET #state = :state, #mb = :by, #mts = :at, #h = :history",
                           .condition = "#state = :seen AND #mts = :seen_at",
                           .values = {{":state", next.at(attribute)},
                                      {":by", next.at("mb")},
                                      {":at", next.at("mts")},
                                      {":history", next.at("h")},
                                      {":seen", seen.at(attribute)},
                                      {":seen_at", seen.at("mts")}},
                           .names = {{"#state", attribute}}};
  co_return outcome_of(co_await table_.update(key_of(key_in(seen)), change));
}

Task<WriteOutcome> CoordinatorStore::delete_status(TableMigration seen) {
  const Expressions unchanged{.condition = "#tm = :seen AND #mts = :seen_at",
                              .values = {{":seen", seen.item.at("tm")}, {":seen_at", seen.item.at("mts")}}};
  co_return outcome_of(co_await table_.remove(key_of(TableMigration::key()), unchanged));
}

Task<WriteOutcome> CoordinatorStore::stamp(Stamp stamp) {
  Expressions update{.update = "SET #tailraceStream = :stream",
                     .condition = "attribute_exists(#cv) AND attribute_not_exists(#tailraceStream)",
                     .values = {{":stream", stamp.stream}}};
  if (stamp.start_at) {
    update.update += ", #tailraceStartAt = :start";
    update.values[":start"] = epoch_millis(*stamp.start_at);
  }
  co_return outcome_of(co_await table_.update(key_of(VersionMigration::key()), update));
}

Task<> CoordinatorStore::forget_start() {
  const Expressions update{.update = "REMOVE #tailraceStartAt", .condition = "attribute_exists(#cv)"};
  co_await table_.update(key_of(VersionMigration::key()), update);
}

Task<> CoordinatorStore::add_stream_starts(StreamStarts starts) {
  while (!starts.empty()) {
    Expressions update{.condition = "attribute_exists(#cv)"};
    for (size_t index = 0; index < starts_per_update && !starts.empty(); ++index) {
      const auto start = starts.extract(starts.begin());
      update.update += fmt::format("{0} #s{1} = if_not_exists(#s{1}, :s{1})", index == 0 ? "SET" : ",", index);
      update.names[fmt::format("#s{}", index)] = std::string(stream_start_prefix) + start.key();
      update.values[fmt::format(":s{}", index)] = epoch_millis(start.mapped());
    }
    co_await table_.update(key_of(VersionMigration::key()), update);
  }
}

Task<> CoordinatorStore::forget_stream_starts(std::vector<std::string> stream_ids) {
  while (!stream_ids.empty()) {
    Expressions update{.condition = "attribute_exists(#cv)"};
    for (size_t index = 0; index < starts_per_update && !stream_ids.empty(); ++index, stream_ids.pop_back()) {
      update.update += fmt::format("{} #s{}", index == 0 ? "REMOVE" : ",", index);
      update.names[fmt::format("#s{}", index)] = std::string(stream_start_prefix) + stream_ids.back();
    }
    co_await table_.update(key_of(VersionMigration::key()), update);
  }
}

}  // namespace tailrace::fleet
