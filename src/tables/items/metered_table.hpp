#pragma once

#include "aws/dynamodb/replies.hpp"
#include "tables/items/plan.hpp"

namespace tailrace::items {

/// What the store needs to know about a table.
struct TableShape {
  dynamodb::TableDescription description;
  /// The name of the TTL attribute. Empty while the TTL is disabled.
  std::string ttl;
  dynamodb::TableHistory history{};

  const dynamodb::KeySchema& keys() const { return description.keys; }
  /// Whether the other table can hold the same items.
  bool has_keys_of(const dynamodb::TableDescription& other) const;
  /// The sort key, or without one the partition key.
  const std::string& last_key() const { return keys().sort_key.empty() ? keys().partition_key : keys().sort_key; }
  /// Throws `Errc::invalid_argument` unless the item has a key that DynamoDB takes.
  Item key_of(const Item& item) const;
  Room room() const;
};

struct Write {
  enum class Kind { put, update, remove };

  Kind kind = Kind::put;
  /// The key, except for a put.
  Item item;
  dynamodb::Expressions expressions{};
};

struct WriteOutcome {
  bool applied = false;
  /// An earlier attempt may have been applied, and be the reason why this one was not.
  bool maybe_applied = false;
  bool claim_was_gone = false;
  /// What a put or a removal replaced, if that was asked for.
  std::optional<Item> old{};
};

/// Whether DynamoDB refused a write for its size.
bool is_too_large(const Error& error);
/// Whether a write failed for what is in the item. A fault of the table, such as a disabled KMS key, can be a
/// ValidationException too, so only the messages that are known to be about the item count.
bool is_fault_of_item(const Error& error);
/// Reads no more of a head than its manifest, and the sign that it is replicated.
dynamodb::Expressions only_manifest();
Error unknown_outcome(std::string_view table);

/// The store's calls on a table, each with its consumed capacity added up.
class MeteredTable {
 public:
  static constexpr size_t max_batch_items = 25;

  MeteredTable(aws::Client& client, std::string name) : table_(client, std::move(name)) {}

  const std::string& name() const { return table_.name(); }
  aws::Client& client() const { return table_.client(); }
  Runtime& runtime() const { return table_.client().runtime(); }
  WallTime service_time() const { return table_.client().service_time(); }
  ItemStoreUsage& usage() { return usage_; }

  /// Asks when first needed, and again every few minutes, because indexes and the TTL can be added.
  Task<TableShape> shape();

  /// Strongly consistent.
  Task<std::optional<Item>> get(Item key, dynamodb::Expressions expressions = {});
  /// The same, and then waits until the read has been earned at that rate.
  Task<std::optional<Item>> get_paced(Item key, dynamodb::Expressions expressions, double units_per_second);
  Task<WriteOutcome> write(Write write, bool return_old = false);
  /// Applies the write and deletes the claim, or does neither. Unlike a `dynamodb::Transaction`, it tells which
  /// condition failed, and tries again after a conflict or throttling.
  Task<WriteOutcome> commit(Write write, Item claim_key);
  /// Returns once none is left unprocessed. The keys must differ.
  Task<> put_batch(std::vector<Item> items);
  Task<> scan(dynamodb::Expressions expressions, bool consistent, double units_per_second,
              std::function<void(const std::vector<Item>&)> on_page);

 private:
  Task<aws::Reply> send(std::string_view operation, JsonWriter request, std::vector<std::string_view> accept = {});
  Task<> wait_to_earn(double units, double units_per_second, Instant started);
  void write_members(JsonWriter& out, const Write& write) const;

  dynamodb::Table table_;
  ItemStoreUsage usage_;
  std::optional<TableShape> shape_;
  Instant shape_expires_{};
};

}  // namespace tailrace::items
