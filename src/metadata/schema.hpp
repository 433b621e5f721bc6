#pragma once

#include "metadata/coordinator_store.hpp"

/// Creating and deleting KCL's tables and its index.
namespace tailrace::metadata {

struct TableOptions {
  bool with_owner_index = false;
  bool deletion_protection = false;
};

/// Creates the table, on demand, if it is missing, and waits until it is ready.
/// Throws `Errc::conflict` if it has another key than the store's.
Task<> ensure_table(CoordinatorStore& store, TableOptions options);

/// Does not wait for it to be built.
Task<> ensure_owner_index(dynamodb::Table& lease_table);
Task<bool> owner_index_is_active(dynamodb::Table& lease_table);
Task<bool> has_owner_index(dynamodb::Table& lease_table);
Task<> delete_owner_index(dynamodb::Table& lease_table);

Task<> delete_table(dynamodb::Table& table);

}  // namespace tailrace::metadata
