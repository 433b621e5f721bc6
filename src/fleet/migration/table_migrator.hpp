#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "aws/dynamodb/transaction.hpp"
#include "fleet/migration/table_plan.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::migration {

/// The leader's part in the migration from three tables to one. It goes by what is stored, so a new leader carries on.
class TableMigrator {
 public:
  TableMigrator(fleet::Tables& tables, const Settings& settings, const std::string& worker_id,
                cloudwatch::Metrics& metrics, const Logger& log)
      : tables_(tables),
        settings_(settings),
        worker_id_(worker_id),
        metrics_(metrics),
        scope_(metrics, "TableMigration"),
        log_(log) {}

  /// Takes at most one step, on a scan made under this leader's lock. A step that fails, even for want of a
  /// permission, is only logged, since the records must go on.
  Task<> step(const fleet::TableContents& table, WallTime now);

 private:
  void publish(const Assessment& fleet) const;
  Task<bool> carry_out(Action action, const fleet::TableContents& table, const Assessment& fleet, WallTime now);
  Task<bool> counting_faults(std::string_view metric, Task<bool> write);
  Task<bool> move_items(const fleet::TableContents& table, const Assessment& fleet);
  Task<bool> complete(const fleet::TableMigration& pending, WallTime now);
  dynamodb::Transaction begin_as_leader();

  fleet::Tables& tables_;
  const Settings& settings_;
  const std::string& worker_id_;
  cloudwatch::Metrics& metrics_;
  cloudwatch::Scope scope_;
  const Logger& log_;
  std::string last_failure_;
};

}  // namespace tailrace::migration
