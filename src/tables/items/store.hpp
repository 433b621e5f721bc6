// The item store keeps items of any size in DynamoDB. docs/large-item-format.md describes what it writes.
//
// The item under the user's key is the *head*. An attribute that does not fit is compressed in place, or leaves the
// head as a *part*: *chunks* in the same partition, or one S3 *object*. The head's *manifest* has an entry for each
// such attribute. Many small attributes leave together, as one *bundle*.
//
// - plan chooses each attribute's form, and format spells manifests, keys and names.
// - commit and reads write and read heads with their parts. collector and audit go over the whole table.
// - item_input and item_output do JSON, with no tree in between. item_store is the public class, and its thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tables/items/commit.hpp"

namespace tailrace::items {

/// Whether `put` would write the item as it is, on a table with this room.
bool stays_inline(const Item& item, size_t bytes, const Room& room, const ItemStoreOptions& options);

/// Decides what the puts, updates and removals of ItemStore write. That class's comments are their contract. Any number
/// may run at once.
class Store {
 public:
  Store(aws::Client& dynamodb, aws::Client& s3, ItemStoreOptions options);

  Task<WriteReport> put(Item item, ItemCondition condition = {});
  /// Here and below, packed attributes must have their sizes.
  Task<WriteReport> put_packed(PackedAttributes item, ItemCondition condition = {});
  Task<WriteReport> put_stream(PackedAttributes item, std::string attribute, AsyncSource source,
                               ItemCondition condition = {}, std::optional<uint64_t> source_bytes = {});
  Task<WriteReport> update(Item key, PackedAttributes changed, ItemCondition condition = {});
  /// Returns the head that it removed, if there was one.
  Task<std::optional<Item>> remove(Item key, ItemCondition condition = {});

  /// Counts and warns about an item near the limit.
  void note_size(const Item& head, size_t bytes);
  ItemStoreUsage usage() const;
  ItemTable& table() { return storage_.table; }
  Storage& storage() { return storage_; }

 private:
  /// How much of the item limit an update may fill.
  enum class Headroom {
    none,
    /// Leaves room for all that DynamoDB may count beside the item: local indexes, and the update's own clauses.
    full,
  };

  Task<WriteReport> put_large(PackedAttributes item, ItemCondition condition, std::string streamed, AsyncSource source);
  Task<Plan> plan(std::shared_ptr<const PackedAttributes> item, Room room);
  /// Nothing if the condition failed, or the head has changed.
  Task<std::optional<WriteReport>> update_head(const Head& head, Change change,
                                               std::shared_ptr<const PackedAttributes> changed, Headroom headroom);

  Storage storage_;
  uint64_t items_near_limit_ = 0;
  Instant next_warning_{};
};

}  // namespace tailrace::items
