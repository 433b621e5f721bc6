#include "metadata/coordinator_store.hpp"

#include <fmt/format.h>

namespace tailrace::metadata {
namespace {

using dynamodb::Expressions;
using Value = AttributeValue;

/// Tells a Java leader that this worker understands the single table.
constexpr int support_code = 1;

Item lock_values(const LeaderLock& lock, const std::string& seen_version) {
  return {{":me", lock.owner},
          {":duration", std::to_string(to_millis(lock.duration))},
          {":version", lock.version},
          {":seen", seen_version}};
}

}  // namespace

Task<std::optional<LeaderLock>> CoordinatorStore::get_lock(aws::RetryPolicy retry) {
  co_return (co_await table_.get(key_of(lock_key), retry)).transform(read_lock);
}

Task<LockResult> CoordinatorStore::outcome(dynamodb::WriteResult result, aws::RetryPolicy retry) {
  if (result.applied) co_return LockResult{.applied = true};
  if (result.item) co_return LockResult{.lock = read_lock(*result.item)};
  co_return LockResult{.lock = co_await get_lock(retry)};
}

Task<LockResult> CoordinatorStore::take_lock(std::optional<LeaderLock> seen, LeaderLock mine, aws::RetryPolicy retry) {
  const Expressions unchanged{.condition = seen ? "#recordVersionNumber = :seen" : "attribute_not_exists(#leaseKey)",
                              .values = lock_values(mine, seen ? seen->version : "")};
  const Item item{{"leaseKey", lock_key},
                  {"entityType", "LEADER"},
                  {"ownerName", mine.owner},
                  {"leaseDuration", unchanged.values.at(":duration")},
                  {"recordVersionNumber", mine.version}};
  co_return co_await outcome(co_await table_.put(item, unchanged, retry), retry);
}

Task<LockResult> CoordinatorStore::extend_lock(std::string seen_version, LeaderLock mine, aws::RetryPolicy retry) {
  const Expressions heartbeat{.update = "SET #leaseDuration = :duration, #recordVersionNumber = :version",
                              .condition = "#recordVersionNumber = :seen AND #ownerName = :me",
                              .values = lock_values(mine, seen_version)};
  co_return co_await outcome(co_await table_.update(key_of(lock_key), heartbeat, retry), retry);
}

Task<> CoordinatorStore::delete_lock(std::string version, std::string other_version, aws::RetryPolicy retry) {
  const Expressions mine{.condition = "#recordVersionNumber = :one OR #recordVersionNumber = :other",
                         .values = {{":one", version}, {":other", other_version}}};
  co_await table_.remove(key_of(lock_key), mine, retry);
}

Task<> CoordinatorStore::put_report(WorkerReport report, aws::RetryPolicy retry) {
  Value::List samples;
  for (const double sample : report.cpu) samples.emplace_back(Value::Number{fmt::format("{:.6f}", sample)});
  if (!report.takes_leases) samples.emplace_back(-1);
  Item metrics;
  Item limits;
  if (!samples.empty()) {
    metrics["C"] = std::move(samples);
    limits["C"] = Value::List{static_cast<int>(report.cpu_limit)};
  }
  const Expressions update{
      .update =
          "SET #entityType = :kind, #lut = :time, #slu = :time, #tailraceLut = :time, #sup = :support, "
          "#sts = :metrics, #opr = :limits",
      .values = {{":kind", "WORKER_METRIC_STATS"},
                 {":time", report.time},
                 {":support", support_code},
                 {":metrics", metrics},
                 {":limits", limits}}};
  co_await table_.update(key_of(report.id), update, retry);
}

Task<> CoordinatorStore::delete_report(WorkerReport seen, aws::RetryPolicy retry) {
  const Expressions unchanged{.condition = "#lut = :seen", .values = {{":seen", seen.time}}};
  co_await table_.remove(key_of(seen.id), unchanged, retry);
}

Task<ClientVersion> CoordinatorStore::establish_client_version(ClientVersion wanted, std::string worker) {
  const int64_t now = epoch_millis(table_.client().service_time());
  const Item first_state{{"cv", "CLIENT_VERSION_INIT"}, {"mb", worker}, {"mts", now}};
  Item item{{"leaseKey", client_version_key},
            {"entityType", "CLIENT_VERSION_MIGRATION"},
            {"cv", wanted.state},
            {"mb", worker},
            {"mts", now},
            {"h", Value::List{first_state}},
            {"tailraceStream", wanted.stream}};
  if (wanted.start_at) item["tailraceStartAt"] = epoch_millis(*wanted.start_at);
  if ((co_await table_.put(item, {.condition = "attribute_not_exists(#leaseKey)"})).applied) co_return wanted;

  Expressions stamp{.update = "SET #tailraceStream = :stream",
                    .condition = "attribute_exists(#leaseKey) AND attribute_not_exists(#tailraceStream)",
                    .values = {{":stream", wanted.stream}}};
  if (wanted.start_at) {
    stamp.update += ", #tailraceStartAt = :start";
    stamp.values[":start"] = epoch_millis(*wanted.start_at);
  }
  std::optional<Item> stored = (co_await table_.update(key_of(client_version_key), stamp)).item;
  if (!stored) stored = co_await table_.get(key_of(client_version_key));
  co_return read_client_version(stored.value_or(Item{}));
}

}  // namespace tailrace::metadata
