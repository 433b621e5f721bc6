#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tailrace/batch.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace {

struct DynamoDbSinkOptions {
  ItemStoreOptions store{};
  /// Where the table's keys come from, by the key's name: a field such as `order.id`, or `@position`, `@partitionKey`,
  /// `@shardId` or `@arrivalTime`. A key that is not listed takes the record's field of its own name, or else
  /// `@position`.
  std::map<std::string, std::string, std::less<>> keys{};
  /// A file or `s3://BUCKET/PREFIX` for records that can never be stored. Without one, such a record stops its shard.
  std::string dead_letters{};
};

/// A batch handler that lands records in a DynamoDB table, whatever their size. A JSON object becomes an item, and any
/// other record the Binary attribute `data`. A replayed record never replaces a newer one.
///
///     tailrace::DynamoDbSink sink({.store = {.table = "orders"}});
///     consumer.run(sink);
///
/// Copies share their connections and totals, and any number of threads may call at once.
class DynamoDbSink {
 public:
  /// Contacts nothing.
  explicit DynamoDbSink(DynamoDbSinkOptions options);

  /// Returns once every record is in the table, superseded there, or dead-lettered.
  void operator()(const Batch& batch) const;

  /// Of the calls that have ended.
  ItemStoreUsage usage() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tailrace
