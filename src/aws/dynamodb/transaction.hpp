#pragma once

#include "aws/dynamodb/table.hpp"

namespace tailrace::dynamodb {

/// Writes that are made together or not at all, in any of an account's tables.
class Transaction {
 public:
  explicit Transaction(aws::Client& client);

  void check(const Table& table, const Item& key, const Expressions& condition) {
    add("ConditionCheck", table, "Key", key, condition);
  }
  void put(const Table& table, const Item& item, const Expressions& condition) {
    add("Put", table, "Item", item, condition);
  }
  void remove(const Table& table, const Item& key, const Expressions& condition) {
    add("Delete", table, "Key", key, condition);
  }

  /// Returns false if a condition failed, or another write was in the way.
  Task<bool> commit();

 private:
  void add(std::string_view action, const Table& table, std::string_view member, const Item& item,
           const Expressions& condition);

  aws::Client& client_;
  JsonWriter request_;
  /// The first table chooses the endpoint.
  std::optional<aws::Subject> subject_;
};

}  // namespace tailrace::dynamodb
