// What an ItemStore is asked to read and write, and what it answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/item.hpp"

namespace tailrace {

/// How an attribute is stored.
enum class ItemForm {
  inlined,      ///< As it is, so that any client can read it, filter on it and test it in a condition.
  compressed,   ///< As a Binary attribute of the same name.
  partitioned,  ///< In items of its own, under another partition key. Needs a String or Binary sort key.
  offloaded,    ///< As an S3 object. Needs a bucket.
};

/// By placeholder. Without an entry, `#name` stands for the attribute `name`.
using ExpressionNames = std::map<std::string, std::string, std::less<>>;

/// A DynamoDB condition expression, such as `#v = :seen`. A write keeps the attributes that it names inline, and is
/// refused with `Errc::invalid_argument` if the stored item has one of them in another form.
struct ItemCondition {
  std::string expression{};
  ExpressionNames names{};
  Item values{};
};

/// Why an attribute did not stay inline.
struct Placement {
  std::string attribute;
  ItemForm form = ItemForm::inlined;
  /// Before and after compression.
  uint64_t bytes = 0;
  uint64_t stored_bytes = 0;
  /// For people to read.
  std::string reason{};
};

struct WriteReport {
  /// The size of the item under the caller's key. Zero if an update that returns other values did not learn it.
  size_t item_bytes = 0;
  /// Empty for an ordinary item.
  std::vector<Placement> placements{};
  /// What `ReturnValues` asked for. Empty if there was no such item or attribute.
  Item returned{};
};

enum class ReturnValues { none, all_old, updated_old, all_new, updated_new };

/// A DynamoDB update, such as `SET #paid = :yes ADD #visits :one REMOVE #draft`. It may read and change attributes in
/// any form. Its condition is as an ItemCondition, and shares the names and values.
struct ItemUpdate {
  std::string expression{};
  std::string condition{};
  ExpressionNames names{};
  Item values{};
  ReturnValues returns = ReturnValues::none;
};

/// A DynamoDB projection expression, such as `id, #address.city, tags[0]`. An empty one takes the whole item.
struct ItemProjection {
  std::string expression{};
  ExpressionNames names{};
};

/// One write of a batch.
struct ItemWrite {
  /// The whole item, or for a removal its key.
  Item item;
  bool remove = false;
};

/// A Query or a Scan, of the table or of an index. The expressions are DynamoDB's, and share the names and values.
struct ItemSearch {
  enum class Select {
    items,           ///< What the projection names, or else all that the table or index holds.
    all_attributes,  ///< For a local index: also what it does not hold.
    count,           ///< No items, and so no parts either.
  };

  /// A Query has one, and a Scan has none.
  std::string key_condition{};
  /// Refused with `Errc::invalid_argument` when it meets an item that does not hold what it tests inline.
  std::string filter{};
  /// Only the parts of these attributes are fetched.
  std::string projection{};
  ExpressionNames names{};
  Item values{};
  std::string index{};
  Select select = Select::items;
  /// For a page, how many items to look at, before the filter. For `for_each`, how many to give in all.
  std::optional<int> limit{};
  /// The `last_key` of the page before.
  Item after{};
  /// For a Query: from the highest sort key down.
  bool descending = false;
  /// A strongly consistent read costs double. Either way, each item is one whole version.
  bool consistent = false;
  /// For a parallel Scan. Without a `segment`, `for_each` reads them all side by side.
  std::optional<int> segment{};
  std::optional<int> total_segments{};
};

struct ItemPage {
  std::vector<Item> items{};
  /// How many items passed the filter, and how many were looked at.
  uint64_t count = 0;
  uint64_t scanned = 0;
  /// Empty on the last page. Any other page may be short, or have no items.
  Item last_key{};
};

}  // namespace tailrace
