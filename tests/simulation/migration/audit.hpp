#pragma once

#include <map>
#include <string>
#include <vector>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {

/// Checks every write to an application's tables against the rules of both migrations. It reads the fake's items
/// itself, so that it shares no mistake with the workers.
class MigrationAudit {
 public:
  static constexpr const char* metrics_table_name = "billing-WorkerMetricStats";

  explicit MigrationAudit(Fleet& fleet);

  /// From now on this item must be in exactly one table, unchanged.
  void track(const std::string& key);

  /// Without their stored prefixes: every value that each has had, beginning with that of having no item.
  std::vector<std::string> statuses{"UNKNOWN"};
  std::vector<std::string> versions{"INIT"};
  /// A KCL 2.x worker is taken to be running, which any item but a lease would break.
  bool leases_only = false;
  /// `migrate offline` may complete the migration from any status, with no bake.
  bool is_offline = false;

 private:
  void observe(const FakeDynamoDb::Change& change);
  void check_status(const Attribute* before, const Attribute* after);
  void check_version(const Attribute* before, const Attribute* after);
  void check_items();
  /// Without its key, whose name depends on the table.
  std::vector<Attribute> copies_of(const std::string& key) const;
  Duration age_of(const Attribute& state) const;
  void require(bool condition, std::string_view rule);

  Fleet& fleet_;
  std::map<std::string, Attribute> tracked_;
  Duration last_old_report_{};
};

}  // namespace tailrace::simulation
