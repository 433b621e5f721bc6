#pragma once

#include "dynamodb/table.hpp"
#include "metadata/coordinator_store.hpp"
#include "metadata/lease_store.hpp"

namespace tailrace::metadata {

enum class Layout { single_table, three_tables };

/// An application's tables in DynamoDB.
class Tables {
 public:
  /// An empty `table_name` means the application's name. Throws `Errc::invalid_argument` for an impossible name.
  Tables(aws::Client& client, const std::string& application, const std::string& table_name);

  const std::string& name() const { return lease_table_.name(); }
  LeaseStore& leases() { return leases_; }
  CoordinatorStore& coordinator() { return coordinator_; }

  Task<Layout> detect_layout();
  /// Creates the lease table, with its owner index, if it is missing, and waits for it.
  Task<dynamodb::TableDescription> ensure_lease_table(bool deletion_protection);
  /// Adds the owner index to a table without one, and does not wait for it.
  Task<> ensure_owner_index(dynamodb::TableDescription table);
  Task<bool> owner_index_is_active();
  /// Strongly consistent, item by item.
  Task<TableContents> scan(aws::RetryPolicy retry = {});
  /// The same, with the reports and the lock of a three-table application's other tables.
  Task<TableContents> scan_three_tables();

 private:
  Task<> create_lease_table(bool deletion_protection);

  std::string application_;
  dynamodb::Table lease_table_;
  dynamodb::Table coordinator_table_;
  LeaseStore leases_{lease_table_};
  CoordinatorStore coordinator_{lease_table_};
};

}  // namespace tailrace::metadata
