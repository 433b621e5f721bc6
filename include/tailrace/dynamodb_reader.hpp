#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tailrace/item_store.hpp"
#include "tailrace/sink.hpp"

namespace tailrace {

/// Values are written as in a record, without the quotes around a string.
struct DynamoDbQuery {
  /// By attribute: the partition key without its shard, and perhaps the sort key. If the shard is calculated from the
  /// sort key and that is given, only one shard is asked. A key named `site_shard` can also be given as `site`.
  std::map<std::string, std::string, std::less<>> key{};
  /// Bounds on the sort key.
  std::optional<std::string> at_least{};
  std::optional<std::string> below{};
  /// Reads this index in place of the table. The keys are then the index's.
  std::string index{};
  /// Costs half, and may miss recent writes. A global index is always read so.
  bool eventual_reads = false;
};

/// Reads what a DynamoDbSink has written under one key, from all its write shards, as if they were one partition.
class DynamoDbReader {
 public:
  /// Given a whole item, whose partition key ends with its shard. Returns whether it wants another.
  using ItemHandler = std::function<bool(const Item& item)>;

  /// Contacts nothing. Without `sharding` it goes by what the table records.
  explicit DynamoDbReader(const ItemStoreOptions& store, WriteSharding sharding = {});
  DynamoDbReader(DynamoDbReader&&) noexcept;
  DynamoDbReader& operator=(DynamoDbReader&&) noexcept;
  ~DynamoDbReader();

  /// In the order of the sort key, and items that are equal in that by shard. It holds one page for each shard.
  /// Calls block, and take turns if they come from several threads; `on_item` must not call this reader.
  void read(const DynamoDbQuery& query, const ItemHandler& on_item);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
