// Creating and deleting KCL's tables and its index.
#pragma once

#include "base/settings/settings.hpp"
#include "fleet/store/coordinator_store.hpp"

namespace tailrace::fleet {

struct TableOptions {
  NewTable wanted;
  bool with_owner_index = false;
  /// How long to wait for DynamoDB to finish creating it.
  Duration patience{};
};

/// Creates the table if it is missing, waits until it is ready, and turns point-in-time recovery on if that is wanted.
/// Throws `Errc::conflict` if it has another key than the store's, and `Errc::unavailable` when the patience is used
/// up, after which it can be called again.
Task<> ensure_table(CoordinatorStore& store, TableOptions options);
Task<> enable_recovery(dynamodb::Table& table, Duration patience);
Error still_being_created(const dynamodb::Table& table);

const dynamodb::IndexDescription* find_owner_index(const std::optional<dynamodb::TableDescription>& table);
/// Does not wait for it to be built. If DynamoDB refuses and the index is still missing, the result says why.
Task<std::optional<Error>> ensure_owner_index(dynamodb::Table& lease_table);
Task<std::optional<dynamodb::IndexDescription>> describe_owner_index(dynamodb::Table& lease_table);
Task<> delete_owner_index(dynamodb::Table& lease_table);

Task<> delete_table(dynamodb::Table& table);

}  // namespace tailrace::fleet
