#pragma once

#include "aws/dynamodb/table.hpp"

namespace tailrace::dynamodb {

struct TransactionResult {
  struct Reason {
    /// Such as `ConditionalCheckFailed`. It is `None` for a write that was not at fault.
    std::string code;
    std::optional<std::string> message;
  };

  /// False if DynamoDB cancelled it: a condition failed, another write was in the way, or it was throttled.
  bool applied = false;
  /// As in `WriteResult`.
  bool maybe_applied = false;
  /// If it was cancelled, one for each write, in their order.
  std::vector<Reason> reasons{};
};

/// Writes that are made together or not at all, in any of an account's tables. It can be committed once.
class Transaction {
 public:
  explicit Transaction(aws::Client& client);

  void add(const Table& table, const Write& write);
  void check(const Table& table, const Item& key, const Expressions& condition) {
    add(table, {Write::Kind::check, key, condition});
  }
  void put(const Table& table, const Item& item, const Expressions& condition) {
    add(table, {Write::Kind::put, item, condition});
  }
  void remove(const Table& table, const Item& key, const Expressions& condition) {
    add(table, {Write::Kind::remove, key, condition});
  }

  Task<TransactionResult> commit();
  /// For writes that are all in one table. Errors name that table, and it counts the call and its capacity.
  Task<TransactionResult> commit_in(Table& table, aws::RetryPolicy retry);

 private:
  aws::Client& client_;
  JsonWriter request_;
  /// The first table chooses the endpoint.
  std::optional<aws::Subject> subject_;
};

}  // namespace tailrace::dynamodb
