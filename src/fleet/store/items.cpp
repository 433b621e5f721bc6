#include "fleet/store/items.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "tailrace/error.hpp"

namespace tailrace::fleet {
namespace {

using dynamodb::find_number;
using dynamodb::find_or_empty;
using dynamodb::find_text;
using Value = AttributeValue;

[[noreturn]] void malformed(const Item& item, std::string_view attribute) {
  throw Error(Errc::corrupt_data, fmt::format("the item '{}' has no valid {}", key_in(item), attribute),
              "repair it or delete it");
}

Position read_position(const Item& item, const std::string& attribute) {
  try {
    return Position(find_text(item, attribute),
                    find_number<int64_t>(item, attribute + "SubSequenceNumber").value_or(0));
  } catch (const Error&) {
    malformed(item, attribute);
  }
}

std::optional<WallTime> read_time(const Item& item, std::string_view attribute) {
  return find_number<int64_t>(item, attribute).transform(from_epoch_millis);
}

std::vector<double> read_samples(const Item& metrics, std::string_view name) {
  std::vector<double> samples;
  for (const Value& value : find_or_empty<Value::List>(metrics, name)) {
    const auto* number = value.get_if<Value::Number>();
    samples.push_back(number != nullptr ? parse_number<double>(number->text).value_or(-1) : -1);
  }
  return samples;
}

WorkerReport read_report(const Item& item) {
  const std::optional<int64_t> time = find_number<int64_t>(item, "lut");
  WorkerReport report{.id = key_in(item),
                      .time = time.value_or(0),
                      .takes_leases = time.has_value(),
                      // A Java worker that takes over the id leaves our attribute, and updates only `lut`.
                      .native = time && find_number<int64_t>(item, "tailraceLut") == time,
                      .support_code = find_number<int>(item, "sup").value_or(0),
                      .support_time = find_number<int64_t>(item, "slu").value_or(0),
                      .follows_orders = time && find_number<int64_t>(item, "tailraceOrdersLut") == time};
  const auto metrics = find_or_empty<Item>(item, "sts");
  const auto limits = find_or_empty<Item>(item, "opr");
  for (const auto& [name, unused] : metrics) {
    const std::vector<double> samples = read_samples(metrics, name);
    const std::vector<double> limit = read_samples(limits, name);
    if (limit.empty() || limit.front() == 0 || (!samples.empty() && samples.back() < 0)) {
      report.takes_leases = false;
    } else if (name == "C") {
      std::ranges::copy_if(samples, std::back_inserter(report.cpu), [](double sample) { return sample >= 0; });
      report.cpu_limit = limit.front();
    }
  }
  return report;
}

Stamp read_stamp(const Item& item) {
  Stamp stamp{find_text(item, "tailraceStream"), read_time(item, "tailraceStartAt")};
  for (const auto& [name, unused] : item) {
    if (!name.starts_with(stream_start_prefix)) continue;
    if (const auto time = read_time(item, name)) stamp.stream_starts[name.substr(stream_start_prefix.size())] = *time;
  }
  return stamp;
}

void add_coordinator_item(TableContents& contents, const Item& item) {
  const std::string kind = find_text(item, "entityType");
  if (kind == "LEADER") contents.lock = read_lock(item);
  if (kind == "TABLE_MIGRATION") contents.migration = TableMigration::read(item);
  if (kind == "STREAM") contents.streams.push_back(key_in(item));
  if (kind == "CLIENT_VERSION_MIGRATION") {
    contents.version = VersionMigration::read(item);
    if (item.contains("tailraceStream")) contents.stamp = read_stamp(item);
  }
}

void add_item(TableContents& contents, const Item& item) {
  const std::string kind = find_text(item, "entityType");
  if (kind.empty() || kind == "LEASE") {
    contents.leases.push_back(read_lease(item));
  } else if (kind == "WORKER_METRIC_STATS") {
    contents.workers.push_back(read_report(item));
  } else {
    contents.in_lease_table.push_back(item);
    add_coordinator_item(contents, item);
  }
}

void keep_newest_reports(TableContents& contents) {
  std::vector<WorkerReport> reports = std::exchange(contents.workers, {});
  std::ranges::sort(reports, {}, [](const WorkerReport& report) {
    return std::tuple(std::string_view(report.id), -report.time, report.legacy);
  });
  for (WorkerReport& report : reports) {
    const bool is_older = !contents.workers.empty() && contents.workers.back().id == report.id;
    (is_older ? contents.superseded : contents.workers).push_back(std::move(report));
  }
}

}  // namespace

std::string lease_key(std::string_view stream_id, std::string_view shard_id) {
  return stream_id.empty() ? std::string(shard_id) : fmt::format("{}:{}", stream_id, shard_id);
}

std::string stream_id_in(std::string_view key) {
  return std::string(key.substr(0, key.contains(':') ? key.rfind(':') : 0));
}

std::string shard_id_in(std::string_view key) { return std::string(key.substr(key.rfind(':') + 1)); }

std::vector<source::Shard> with_lease_keys(std::string_view stream_id, std::vector<source::Shard> shards) {
  for (source::Shard& shard : shards) {
    shard.id = lease_key(stream_id, shard.id);
    for (std::string& parent : shard.parents) parent = lease_key(stream_id, parent);
  }
  return shards;
}

Lease read_lease(const Item& item) {
  const std::optional<int64_t> counter = find_number<int64_t>(item, "leaseCounter");
  if (!counter) malformed(item, "leaseCounter");
  Lease lease{.key = key_in(item),
              .counter = *counter,
              .owner = find_text(item, "leaseOwner"),
              .checkpoint_owner = find_text(item, "checkpointOwner"),
              .checkpoint = read_position(item, "checkpoint"),
              .parents = find_or_empty<Value::StringSet>(item, "parentShardId"),
              .children = find_or_empty<Value::StringSet>(item, "childShardIds"),
              .range = source::parse_key_range(find_text(item, "startingHashKey"), find_text(item, "endingHashKey")),
              .throughput_kibps = find_number<double>(item, "throughputKBps"),
              .tenure = find_text(item, "tailraceTenure"),
              .read_to = read_time(item, "tailraceReadTo"),
              .failing_at = read_failing_record(item),
              .counts_log_events = item.contains(log_events_attribute),
              .orders = read_orders(item),
              .sent_at = read_send_time(item, std::to_string(*counter))};
  lease.start_at = read_time(item, start_attribute(lease.checkpoint));
  if (lease.checkpoint == Position::trim_horizon() && lease.start_at && item.contains(latest_attribute))
    lease.checkpoint = Position::latest();
  for (auto* relatives : {&lease.parents, &lease.children}) {
    for (std::string& id : *relatives) id = lease_key(lease.stream_id(), id);
  }
  if (!find_text(item, "pendingCheckpoint").empty()) {
    lease.prepared = {read_position(item, "pendingCheckpoint"),
                      find_or_empty<Value::Binary>(item, "pendingCheckpointState").bytes};
  }
  return lease;
}

LeaderLock read_lock(const Item& item) {
  const auto millis = parse_number<uint32_t>(find_text(item, "leaseDuration"));
  if (!millis) malformed(item, "leaseDuration");
  const std::string version = find_text(item, "recordVersionNumber");
  return {.owner = find_text(item, "ownerName"),
          .duration = std::chrono::milliseconds(*millis),
          .version = version,
          .released = item.contains("isReleased"),
          .sent_at = read_send_time(item, version),
          .quiet = !version.empty() && find_text(item, quiet_attribute) == version};
}

TableContents parse_items(const std::vector<Item>& lease_table, const std::vector<Item>& coordinator_table,
                          const std::vector<Item>& metrics_table) {
  TableContents contents{.in_coordinator_table = coordinator_table};
  const auto add_all = [&contents](const std::vector<Item>& items, auto add) {
    for (const Item& item : items) {
      try {
        add(contents, item);
      } catch (const Error& error) {
        contents.malformed[key_in(item)] = error.what();
      }
    }
  };
  add_all(lease_table, add_item);
  add_all(coordinator_table, add_coordinator_item);
  for (const Item& item : metrics_table) contents.workers.emplace_back(read_report(item)).legacy = true;
  std::ranges::sort(contents.leases, {}, &Lease::key);
  keep_newest_reports(contents);
  return contents;
}

std::string key_in(const Item& item) { return find_text(item, "leaseKey"); }

const Item* find_item(const std::vector<Item>& items, std::string_view key) {
  const auto found = std::ranges::find(items, key, key_in);
  return found == items.end() ? nullptr : &*found;
}

const WorkerReport* TableContents::find_worker(std::string_view id) const {
  const auto found = std::ranges::lower_bound(workers, id, std::less{}, &WorkerReport::id);
  return found != workers.end() && found->id == id ? &*found : nullptr;
}

bool TableContents::waits_for_parent(const Lease& lease) const {
  return !lease.started() && std::ranges::any_of(lease.parents, [this](const std::string& id) {
    const Lease* parent = find_lease(id);
    return parent != nullptr && !parent->finished();
  });
}

bool TableContents::is_being_reset() const {
  return std::ranges::any_of(leases, [](const Lease& lease) { return lease.orders.resetting; });
}

std::vector<std::string> TableContents::stream_ids() const {
  std::set<std::string> ids;
  for (const Lease& lease : leases) ids.insert(lease.stream_id());
  return {ids.begin(), ids.end()};
}

TableContents TableContents::of_stream(std::string_view stream_id) const {
  const std::string prefix = lease_key(stream_id, "");
  TableContents part;
  for (auto lease = std::ranges::lower_bound(leases, prefix, {}, &Lease::key);
       lease != leases.end() && lease->key.starts_with(prefix); ++lease) {
    part.leases.push_back(*lease);
  }
  for (auto item = malformed.lower_bound(prefix); item != malformed.end() && item->first.starts_with(prefix); ++item)
    part.malformed.insert(*item);
  return part;
}

const Lease* TableContents::find_lease(std::string_view key) const {
  const auto found = std::ranges::lower_bound(leases, key, std::less{}, &Lease::key);
  return found != leases.end() && found->key == key ? &*found : nullptr;
}

}  // namespace tailrace::fleet
