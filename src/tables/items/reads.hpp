// Reading an item: its head, and then the parts that the head's manifest names.
//
// A writer can replace the head, and remove its chunks, at any moment of a read. But a part never changes, and each
// write gives its parts new names. So a reader gets the bytes that its head meant or none, never a mixture. When a
// piece is missing and the head has changed, it starts over.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tables/items/storage.hpp"

namespace tailrace::items {

/// Takes the next piece of a value. Unlike a ByteSink, it lets other tasks run meanwhile.
using AsyncSink = std::function<Task<>(std::string_view)>;

/// The item under the user's key, as it was read.
struct Head {
  Item item;
  std::optional<Manifest> manifest;

  /// Empty for an ordinary item.
  std::string id() const { return manifest ? manifest->id : ""; }
  std::optional<AttributeValue> find(std::string_view name) const;
};

/// Nothing if it is absent, or has a manifest and DynamoDB is about to delete it.
Task<std::optional<Head>> read_head(ItemTable& table, const Item& key);

/// Only the `wanted` attributes, or all if it names none. Nothing if the item is absent.
Task<std::optional<PackedAttributes>> read_attributes(Storage& storage, Item key, std::vector<std::string> wanted);
/// Returns how many bytes the sink was given. Nothing if the item or the attribute is absent.
Task<std::optional<uint64_t>> stream_attribute(Storage& storage, Item key, std::string attribute, AsyncSink sink);

/// What `check_testable` had to read to be sure.
enum class Checked { head, bundle };
/// Throws `Errc::invalid_argument` if the item has any of the attributes out of line, where no condition can see them.
Task<Checked> check_testable(Storage& storage, const Head& head, const Item& key, const Names& tested);

/// Throws `Errc::limit_exceeded` if that is more than `max_bytes`.
void check_fits_memory(uint64_t bytes, const ItemStoreOptions& options);

}  // namespace tailrace::items
