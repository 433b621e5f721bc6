// This folder is about KCL 3.5's migration from three tables to one, which Java and Tailrace workers share.
//
// table_plan.hpp decides the next step from a scan, and `TableMigrator` carries it out on the leader, with the
// transactions of item_move.hpp. layout.hpp keeps a starting worker or a tool from using the wrong tables. The other
// migration, from KCL 2.x, is in fleet/kcl2.
#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "aws/dynamodb/transaction.hpp"
#include "fleet/migration/table_plan.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::fleet {

/// The leader's part in the migration from three tables to one. It goes by what is stored, so a new leader carries on.
class TableMigrator {
 public:
  TableMigrator(Tables& tables, const Settings& settings, const std::string& worker_id, cloudwatch::Metrics& metrics,
                const Logger& log)
      : tables_(tables),
        settings_(settings),
        worker_id_(worker_id),
        metrics_(metrics),
        scope_(metrics, "TableMigration"),
        log_(log) {}

  /// Takes at most one step, on a scan made under this leader's lock. A step that fails, even for want of a
  /// permission, is only logged, since the records must go on.
  Task<> step(const TableContents& table, WallTime now);

 private:
  void publish(const Assessment& fleet) const;
  Task<WriteOutcome> carry_out(Action action, const TableContents& table, const Assessment& fleet, WallTime now);
  Task<WriteOutcome> counting_faults(std::string_view metric, Task<WriteOutcome> write);
  Task<WriteOutcome> move_items(const TableContents& table, const Assessment& fleet);
  Task<WriteOutcome> complete(const TableMigration& pending, WallTime now);
  dynamodb::Transaction begin_as_leader();

  Tables& tables_;
  const Settings& settings_;
  const std::string& worker_id_;
  cloudwatch::Metrics& metrics_;
  cloudwatch::Scope scope_;
  const Logger& log_;
  std::string last_failure_;
};

}  // namespace tailrace::fleet
