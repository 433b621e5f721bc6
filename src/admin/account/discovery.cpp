#include "admin/account/discovery.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/store/schema.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::admin {
namespace {

using fleet::TableContents;

constexpr Duration time_between_requests = 10ms;
constexpr size_t concurrent_tables = 8;
constexpr int items_to_peek_at = 3;

bool is_keyed_by(const dynamodb::TableDescription& table, std::string_view key) {
  const auto type = table.key_types.find(key);
  return table.keys.partition_key == key && table.keys.sort_key.empty() && type != table.key_types.end() &&
         type->second == "S";
}

bool is_kcl_item(const Item& item) {
  return (item.contains("leaseCounter") && item.contains("checkpoint")) || item.contains("recordVersionNumber") ||
         (item.contains("entityType") && (item.contains("lut") || item.contains("mts") || item.contains("streamId")));
}

std::string stamped_coordinator(const TableContents& leases) {
  return leases.version ? dynamodb::find_text(leases.version->item, fleet::coordinator_attribute) : "";
}

/// Side tables are named after the application, but its lease table need not be. Then only their items connect them.
bool share_evidence(const FoundApplication& application, const SideTables& side, const TableContents& in_side) {
  const TableContents& leases = application.contents;
  if (!application.has_owner_index && in_side.version && has_assigning_leader(in_side.client_version())) return false;
  if (leases.version && !stamped_coordinator(leases).empty()) return stamped_coordinator(leases) == side.coordinator;
  if (leases.migration) {
    // Java reads the clock again for its second copy.
    return in_side.migration && in_side.migration->by == leases.migration->by &&
           std::chrono::abs(in_side.migration->at - leases.migration->at) < 1s;
  }
  const auto is_known = [&](const fleet::Lease& lease) {
    return in_side.find_worker(lease.owner) != nullptr || (in_side.lock && in_side.lock->owner == lease.owner);
  };
  // In phase 2 the workers report to the lease table.
  const bool has_its_leader = in_side.lock && leases.find_worker(in_side.lock->owner) != nullptr;
  return !leases.lock && (has_its_leader || std::ranges::any_of(leases.leases, is_known));
}

class ApplicationFinder {
 public:
  ApplicationFinder(PacedReader& reader, ProgressCallback on_progress)
      : reader_(reader), on_progress_(std::move(on_progress)) {}

  Task<Discovery> run() {
    const std::vector<std::string> names = co_await dynamodb::list_tables(reader_.client());
    found_.tables = names.size();
    co_await for_each_concurrently(runtime_, names, concurrent_tables,
                                   [this](const std::string& name) { return examine(name); });
    for (FoundApplication& application : found_.applications) claim(application, application.name);
    claim_by_evidence();
    note_rival_claims();
    for (FoundApplication& application : found_.applications) settle_layout(application);
    std::ranges::sort(found_.applications, {}, &FoundApplication::name);
    co_return std::move(found_);
  }

 private:
  Task<> examine(std::string name) {
    const auto described = co_await attempt(reader_.describe(name));
    if (on_progress_) on_progress_(fmt::format("Looked at {} of {} tables", ++examined_, found_.tables));
    if (!described && described.error().code() == Errc::no_credentials) throw Error(described.error());
    if (!described) found_.unknown.emplace(name, described.error());
    if (!described || !*described || (*described)->status == "DELETING") co_return;
    const dynamodb::TableDescription& table = **described;
    if (!table.ready) {
      if (is_keyed_by(table, "leaseKey") || name.ends_with(fleet::coordinator_table_suffix))
        found_.unknown.emplace(name, Error(Errc::unavailable, fmt::format("table '{}' is {}", name, table.status)));
      co_return;
    }
    if (is_keyed_by(table, "leaseKey")) {
      co_await read_lease_table({name, name, fleet::find_owner_index(table) != nullptr});
    } else if (is_keyed_by(table, "key") && name.ends_with(fleet::coordinator_table_suffix)) {
      SideTables& side = found_.unclaimed[name.substr(0, name.size() - fleet::coordinator_table_suffix.size())];
      side.coordinator = name;
      side.coordinator_items = co_await read_side_table(side, name, "key");
    } else if (is_keyed_by(table, "wid") && name.ends_with(fleet::metrics_table_suffix)) {
      SideTables& side = found_.unclaimed[name.substr(0, name.size() - fleet::metrics_table_suffix.size())];
      side.metrics = name;
      side.reports = co_await read_side_table(side, name, "wid");
    }
  }

  Task<std::vector<Item>> read_side_table(SideTables& side, std::string name, std::string key_attribute) {
    Result<std::vector<Item>> items = co_await attempt(reader_.scan(std::move(name), std::move(key_attribute)));
    if (!items) side.failure = items.error();
    co_return std::move(items).value_or(std::vector<Item>());
  }

  Task<> read_lease_table(FoundApplication application) {
    // KCL 2.x makes no index, so only a few items can tell its table from somebody else's with the same key.
    if (!application.has_owner_index) {
      const auto first = co_await attempt(reader_.scan(application.name, "leaseKey", items_to_peek_at));
      if (first && !first->empty() && std::ranges::none_of(*first, is_kcl_item)) co_return;
      if (!first) application.failure = first.error();
    }
    if (!application.failure) {
      const Result<std::vector<Item>> items = co_await attempt(reader_.scan(application.name, "leaseKey"));
      if (items) application.contents = fleet::parse_items(*items);
      if (!items) application.failure = items.error();
    }
    if (application.failure && application.failure->code() == Errc::not_found) co_return;
    application.scanned_at = runtime_.now();
    application.time = reader_.client().service_time();
    found_.applications.push_back(std::move(application));
  }

  void claim(FoundApplication& application, const std::string& name) {
    auto side = found_.unclaimed.extract(name);
    if (!side) return;
    application.name = side.key();
    application.side = std::move(side.mapped());
  }

  /// Workers of different applications can have the same ids, so only a match that is the only one on both sides
  /// counts.
  void claim_by_evidence() {
    std::multimap<std::string, FoundApplication*> matches;
    std::map<FoundApplication*, int> counts;
    for (const auto& [name, side] : found_.unclaimed) {
      const TableContents in_side = side.contents();
      for (FoundApplication& application : found_.applications) {
        if (!application.side.names().empty() || !share_evidence(application, side, in_side)) continue;
        matches.emplace(name, &application);
        ++counts[&application];
      }
    }
    for (const auto& [name, application] : matches) {
      if (matches.count(name) != 1 || counts[application] != 1) continue;
      claim(*application, name);
      application->tables_are_guessed =
          !application->contents.migration && stamped_coordinator(application->contents).empty();
    }
  }

  /// An application that was given a new `tableName` keeps its side tables, which are named after the old table.
  void note_rival_claims() {
    for (FoundApplication& owner : found_.applications) {
      if (owner.side.coordinator.empty() || owner.contents.migration) continue;
      const TableContents in_side = owner.side.contents();
      for (const FoundApplication& rival : found_.applications) {
        if (!rival.lacks_side_tables()) continue;
        owner.tables_are_guessed |=
            rival.lease_table.contains(owner.name) || share_evidence(rival, owner.side, in_side);
      }
    }
  }

  static void settle_layout(FoundApplication& application) {
    if (!application.failure) application.failure = application.side.failure;
    if (application.side.coordinator.empty()) return;
    const TableContents side = application.side.contents();
    application.stored = side.migration ? side.migration->state : fleet::TableStatus::unknown;
    if (application.stored == fleet::TableStatus::complete) return;

    TableContents& contents = application.contents;
    TableContents joined =
        fleet::parse_items(contents.in_lease_table, application.side.coordinator_items, application.side.reports);
    joined.leases = std::move(contents.leases);
    joined.malformed.merge(contents.malformed);
    for (fleet::WorkerReport& report : contents.workers) {
      const auto place = std::ranges::lower_bound(joined.workers, report.id, {}, &fleet::WorkerReport::id);
      if (place == joined.workers.end() || place->id != report.id) {
        joined.workers.insert(place, std::move(report));
      } else {
        joined.superseded.push_back(report.time >= place->time ? std::exchange(*place, report) : report);
      }
    }
    contents = std::move(joined);
  }

  PacedReader& reader_;
  Runtime& runtime_ = reader_.client().runtime();
  ProgressCallback on_progress_;
  Discovery found_;
  size_t examined_ = 0;
};

}  // namespace

Task<> PacedReader::wait_for_turn() {
  Runtime& runtime = client_.runtime();
  const Instant turn = std::max(next_turn_, runtime.now());
  next_turn_ = turn + time_between_requests;
  return runtime.sleep(turn - runtime.now());
}

Task<std::optional<dynamodb::TableDescription>> PacedReader::describe(std::string table) {
  co_await wait_for_turn();
  dynamodb::Table described(client_, std::move(table));
  co_return co_await described.describe();
}

Task<std::vector<Item>> PacedReader::scan(std::string table, std::string key_attribute, std::optional<int> first) {
  dynamodb::Table scanned(client_, std::move(table));
  const fleet::CoordinatorStore store(scanned, std::move(key_attribute));
  const dynamodb::Search search{.page_size = first, .strongly_consistent = false};
  std::vector<Item> items;
  dynamodb::Page page;
  do {
    co_await wait_for_turn();
    page = co_await scanned.read_page(search, std::move(page.last_key));
    for (Item& item : page.items) items.push_back(store.from_stored(std::move(item)));
  } while (!first && !page.last_key.empty());
  co_return items;
}

std::vector<std::string> SideTables::names() const {
  std::vector present{coordinator, metrics};
  std::erase(present, "");
  return present;
}

bool FoundApplication::lacks_side_tables() const {
  if (!side.coordinator.empty() || contents.migration || contents.lock) return false;
  // In phase 2 the other items have moved, and only the lock is elsewhere.
  if (contents.version) return !stamped_coordinator(contents).empty();
  const auto was_held = [](const fleet::Lease& lease) {
    return lease.throughput_kibps || lease.read_to || !lease.owner.empty();
  };
  return has_owner_index && std::ranges::any_of(contents.leases, was_held);
}

Task<Discovery> discover_applications(PacedReader& reader, ProgressCallback on_progress) {
  ApplicationFinder finder(reader, std::move(on_progress));
  co_return co_await finder.run();
}

}  // namespace tailrace::admin
