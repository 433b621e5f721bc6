#pragma once

#include "base/logger.hpp"
#include "tables/items/change.hpp"
#include "tables/items/parts.hpp"

namespace tailrace::items {

/// Whether `put` would write the item as it is, on a table with this room.
bool stays_inline(const Item& item, size_t bytes, const Room& room, const ItemStoreOptions& options);

/// The procedures behind ItemStore, whose comments are their contract. Any number may run at once.
///
/// A write with parts has three steps: it makes a claim, writes the parts under the claim's generation, and then in one
/// transaction writes the head and deletes the claim. So whoever deletes a claim knows that the parts which no head
/// refers to by then will never be referred to.
class Store {
 public:
  /// Only the collector needs `access`, to ask other services and regions what may still need an object.
  Store(aws::Client& dynamodb, aws::Client& s3, ItemStoreOptions options, aws::Access access = {});

  Task<WriteReport> put(Item item, ItemCondition condition = {});
  Task<WriteReport> put_packed(PackedItem item, ItemCondition condition = {});
  Task<WriteReport> put_stream(Item item, std::string attribute, ByteSource source, ItemCondition condition = {},
                               std::optional<uint64_t> source_bytes = {});
  Task<WriteReport> put_packed_stream(PackedItem item, std::string attribute, ByteSource source,
                                      ItemCondition condition = {}, std::optional<uint64_t> source_bytes = {});
  Task<WriteReport> update(Item key, std::string attribute, AttributeValue value, ItemCondition condition = {});
  /// `changed` has the one attribute.
  Task<WriteReport> update_packed(Item key, PackedItem changed, ItemCondition condition = {});
  Task<bool> remove(Item key, ItemCondition condition = {});

  Task<std::optional<Item>> get(Item key, std::vector<std::string> attributes = {});
  Task<std::optional<PackedItem>> get_packed(Item key, std::vector<std::string> attributes = {});
  Task<bool> get_stream(Item key, std::string attribute, ByteSink sink);

  Task<GarbageReport> collect_garbage(GarbageOptions options);
  Task<AuditReport> audit(AuditOptions options);

  /// Counts and warns about an item near the limit.
  void note_size(const Item& head, size_t bytes);
  MeteredTable& table() { return table_; }

 private:
  /// For whatever starts over when another writer or a slow replica is in the way.
  static constexpr int max_attempts = 8;

  Task<WriteReport> put_large(PackedItem item, ItemCondition condition, std::string streamed, ByteSource source);
  Task<Plan> plan(std::shared_ptr<const PackedItem> item, Room room);
  /// Returns nothing if the condition failed, or the head has changed. With `cautious` it leaves room for all that
  /// DynamoDB may count beside the item.
  Task<std::optional<WriteReport>> update_head(const Head& head, Change change,
                                               std::shared_ptr<const PackedItem> changed, bool cautious);

  /// Writes or removes a head, in a transaction if there is a claim. Refuses a condition that tests what is not inline.
  Task<WriteOutcome> write_head(Write write, bool return_old, std::optional<Item> claim = {});
  /// Returns false if the condition failed.
  Task<bool> apply(Change& change);
  Task<std::string> claim_generation(const Change& change);
  Task<WriteOutcome> write_claimed(Change& change);
  Task<bool> head_refers_to(const Change& change);
  Task<bool> settle(const Change& change, const Result<WriteOutcome>& outcome);
  /// Removes the chunks of a head that has been replaced. What it cannot remove is left to the collector. So are the
  /// objects, always: a backup or a copy of the table has chunks of its own, but shares the objects.
  Task<> release(std::optional<Item> old_head, std::optional<std::string> only_attribute = {});
  Task<> remove_chunks(const Item& head, const std::optional<std::string>& only_attribute);
  Error contended() const;

  /// Nothing if it is absent, or has a manifest and DynamoDB is about to delete it.
  Task<std::optional<Head>> read_head(const Item& key);
  Task<std::optional<Head>> read_newer_head(const Item& key, int attempts);
  /// Each gives up if a piece is missing and the head has changed, and throws if a piece is lost or wrong.
  Task<bool> read_part(const Head& head, const Entry& entry, const Item& key, const ByteSink& sink);
  Task<bool> read_attribute(const Head& head, const std::string& name, const Item& key, const ByteSink& sink);
  Task<std::optional<PackedItem>> assemble(const Head& head, const Item& key, const std::vector<std::string>& wanted);
  /// Throws if the item has any of the attributes out of line. Returns whether it took its bundle to tell.
  Task<bool> check_testable(const Head& head, const Item& key, const Names& tested);
  void check_fits_memory(uint64_t bytes) const;

  /// Gives the chunks their head's TTL.
  Task<> mend_expiry(const Item& key, const TableShape& shape);

  ItemStoreOptions options_;
  aws::Access access_;
  Logger log_;
  MeteredTable table_;
  Parts parts_;
  Instant next_warning_{};
};

}  // namespace tailrace::items
