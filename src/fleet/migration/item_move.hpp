#pragma once

#include <span>

#include "aws/dynamodb/transaction.hpp"
#include "fleet/store/coordinator_store.hpp"

namespace tailrace::fleet {

/// As in KCL. With its two condition checks, a batch is 52 of the 100 actions that a transaction can have.
inline constexpr size_t items_per_move = 25;

/// Adds the moves of `items` to a transaction. Each fails if its item has changed since it was read. Where `present`
/// shows that the target has a copy already, the copy keeps only the attributes that the moved item lacks.
void add_moves(dynamodb::Transaction& transaction, std::span<const Item> items, const CoordinatorStore& from,
               const CoordinatorStore& to, const std::vector<Item>& present);

}  // namespace tailrace::fleet
