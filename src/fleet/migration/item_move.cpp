#include "fleet/migration/item_move.hpp"

#include <fmt/format.h>

namespace tailrace::fleet {
namespace {

/// The condition that the stored item still equals `item`. It leaves out lists: KCL's only list is a migration's
/// history, which changes only together with the state and its time.
dynamodb::Expressions unchanged(const Item& item, const CoordinatorStore& store) {
  dynamodb::Expressions expressions{.condition = fmt::format("attribute_exists(#{})", store.key_attribute())};
  for (const auto& [name, value] : item) {
    const bool is_scalar = value.get_if<std::string>() != nullptr || value.get_if<AttributeValue::Number>() != nullptr;
    // `entityType` may not be stored at all, since `from_stored` supplies it.
    if (!is_scalar || name == "leaseKey" || name == "entityType") continue;
    const size_t index = expressions.values.size();
    expressions.condition += fmt::format(" AND #a{0} = :a{0}", index);
    expressions.names[fmt::format("#a{}", index)] = name;
    expressions.values[fmt::format(":a{}", index)] = value;
  }
  return expressions;
}

}  // namespace

void add_moves(dynamodb::Transaction& transaction, std::span<const Item> items, const CoordinatorStore& from,
               const CoordinatorStore& to, const std::vector<Item>& present) {
  for (const Item& item : items) {
    const std::string key = key_in(item);
    Item moved = item;
    dynamodb::Expressions target{.condition = fmt::format("attribute_not_exists(#{})", to.key_attribute())};
    if (const Item* copy = find_item(present, key)) {
      moved.insert(copy->begin(), copy->end());
      target = unchanged(*copy, to);
    }
    transaction.put(to.table(), to.to_stored(std::move(moved)), target);
    transaction.remove(from.table(), from.key_of(key), unchanged(item, from));
  }
}

}  // namespace tailrace::fleet
