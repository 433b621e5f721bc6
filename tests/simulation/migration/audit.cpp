#include "simulation/migration/audit.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::simulation {
namespace {

using Step = std::pair<std::string_view, std::string_view>;

constexpr std::array status_steps{Step{"UNKNOWN", "INIT"},     Step{"INIT", "UNKNOWN"},     Step{"INIT", "DEPLOYED"},
                                  Step{"DEPLOYED", "UNKNOWN"}, Step{"DEPLOYED", "PENDING"}, Step{"PENDING", "DEPLOYED"},
                                  Step{"PENDING", "COMPLETE"}};
constexpr std::array version_steps{Step{"INIT", "3X"},
                                   Step{"INIT", "UPGRADE_FROM_2X"},
                                   Step{"UPGRADE_FROM_2X", "3X_WITH_ROLLBACK"},
                                   Step{"UPGRADE_FROM_2X", "2X"},
                                   Step{"3X_WITH_ROLLBACK", "2X"},
                                   Step{"3X_WITH_ROLLBACK", "3X"},
                                   Step{"2X", "UPGRADE_FROM_2X"},
                                   Step{"2X", "INIT"}};
/// Workers take the time from the Date header, which has whole seconds.
constexpr Duration clock_error = 2s;

std::string_view key_of(const Attribute& item) {
  return item.text_of(item.find("key") != nullptr ? "key" : "leaseKey");
}

}  // namespace

MigrationAudit::MigrationAudit(Fleet& fleet) : fleet_(fleet) {
  fleet.on_change = [this](const FakeDynamoDb::Change& change) { observe(change); };
}

void MigrationAudit::require(bool condition, std::string_view rule) {
  if (!condition) fleet_.ledger.violated(std::string(rule));
}

std::vector<Attribute> MigrationAudit::copies_of(const std::string& key) const {
  std::vector<Attribute> copies;
  for (const char* table : {Fleet::table_name, Fleet::coordinator_table_name}) {
    const Attribute* item = fleet_.cloud.dynamodb.find(table, key);
    if (item == nullptr) continue;
    Attribute& copy = copies.emplace_back(*item);
    copy.erase("key");
    copy.erase("leaseKey");
  }
  return copies;
}

void MigrationAudit::track(const std::string& key) { tracked_[key] = copies_of(key).at(0); }

void MigrationAudit::check_items() {
  for (const auto& [key, item] : tracked_) {
    require(copies_of(key) == std::vector{item}, fmt::format("'{}' was lost, doubled or changed", key));
  }
  const bool has_proof = fleet_.cloud.dynamodb.find(Fleet::table_name, "TableMigration3.5") != nullptr;
  require(has_proof == (statuses.back() == "COMPLETE"), "the tables disagree on whether the migration is complete");
}

Duration MigrationAudit::age_of(const Attribute& state) const {
  return fleet_.cloud.world.wall_time() - from_epoch_millis(parse_number<int64_t>(state.text_of("mts")).value_or(0));
}

void MigrationAudit::check_status(const Attribute* before, const Attribute* after) {
  const std::string from = statuses.back();
  const std::string to(after != nullptr ? after->text_of("tm").substr(sizeof("TABLE_MIGRATION_STATUS")) : "UNKNOWN");
  statuses.push_back(to);
  if (is_offline && from != "COMPLETE" && to == "COMPLETE") return;
  require(std::ranges::contains(status_steps, Step{from, to}), fmt::format("the status went from {} to {}", from, to));
  if (after == nullptr) return;
  require(age_of(*after) > -clock_error && age_of(*after) < 2min, "a status has the wrong time");
  if (from == "INIT") require(age_of(*before) >= 1h - clock_error, "the first bake was cut short");
  if (to != "COMPLETE") return;
  const std::chrono::seconds bake(fleet_.settings.migration_bake_seconds);
  require(age_of(*before) >= bake - clock_error, "the second bake was cut short");
  require(fleet_.cloud.world.now() - last_old_report_ >= bake, "a phase 1 worker ran during the second bake");
}

void MigrationAudit::check_version(const Attribute* before, const Attribute* after) {
  // It is only moving between tables.
  if (after == nullptr && !copies_of("Migration3.0").empty()) return;
  const std::string from = versions.back();
  const std::string to(after != nullptr ? after->text_of("cv").substr(sizeof("CLIENT_VERSION")) : "INIT");
  if (from == to && (before == nullptr || before->text_of("mts") == after->text_of("mts"))) return;
  versions.push_back(to);
  require(std::ranges::contains(version_steps, Step{from, to}),
          fmt::format("the version went from {} to {}", from, to));
  if (to == "3X_WITH_ROLLBACK" && before != nullptr)
    require(age_of(*before) >= fleet_.settings.upgrade_bake - clock_error, "the upgrade's bake was cut short");
}

void MigrationAudit::observe(const FakeDynamoDb::Change& change) {
  if (change.table == metrics_table_name) {
    if (change.after != nullptr) last_old_report_ = fleet_.cloud.world.now();
    return;
  }
  const std::string_view key = key_of(change.after != nullptr ? *change.after : *change.before);
  if (shard_number(key)) return;
  const bool in_lease_table = change.table == Fleet::table_name;
  if (in_lease_table && change.after != nullptr) {
    require(!leases_only, fmt::format("'{}' would break KCL 2.x", key));
    require(change.after->find("entityType") != nullptr, fmt::format("'{}' would be taken for a lease", key));
  }
  if (key == "TableMigration3.5" && !in_lease_table) check_status(change.before, change.after);
  if (key == "Migration3.0") check_version(change.before, change.after);
  // Afterwards, since a transaction's writes are told one by one.
  if (key == "TableMigration3.5" || tracked_.contains(std::string(key)))
    fleet_.cloud.world.after({}, [this] { check_items(); });
}

}  // namespace tailrace::simulation
