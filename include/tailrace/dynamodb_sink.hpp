#pragma once

#include <functional>
#include <map>
#include <string>

#include "tailrace/item_store.hpp"
#include "tailrace/sink.hpp"

namespace tailrace {

struct DynamoDbSinkOptions {
  ItemStoreOptions store{};
  /// Where the table's keys come from, by the key's name: a field such as `order.id`, or `@position`, `@partitionKey`,
  /// `@shardId` or `@arrivalTime`. A key that is not listed takes the field of its own name, whatever the case and
  /// punctuation. A JSON object without that field cannot be stored, and any other record is keyed by `@position`.
  std::map<std::string, std::string, std::less<>> keys{};
  /// A file or `s3://BUCKET/PREFIX` for records that can never be stored. Without one, such a record stops its shard.
  std::string dead_letters{};
  /// It takes the place of the store's own `partition_write_units_per_second`.
  Pacing pacing{};
};

/// Lands records in a DynamoDB table, whatever their size. A JSON object becomes an item, and any other record the
/// Binary attribute `data`. A replayed record never replaces a newer one.
///
///     tailrace::DynamoDbSink sink({.store = {.table = "orders"}});
///     consumer.run(sink);
class DynamoDbSink : public Sink {
 public:
  /// Contacts nothing.
  explicit DynamoDbSink(const DynamoDbSinkOptions& options);

  ItemStoreUsage usage() const;
};

}  // namespace tailrace
