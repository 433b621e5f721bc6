#pragma once

#include "tables/items/metered_table.hpp"

namespace tailrace::items {

/// The item under the user's key, as it was read.
struct Head {
  Item item;
  std::optional<Manifest> manifest;

  /// Empty for an ordinary item.
  std::string id() const { return manifest ? manifest->id : ""; }
  std::optional<AttributeValue> find(std::string_view name) const;
};

/// One write of a head, with the parts that must be in place before it.
struct Change {
  TableShape shape;
  Item key;
  Plan plan;
  dynamodb::Expressions expressions;
  /// Begins with the entries that an update keeps.
  Manifest manifest{};
  /// The attribute, if this is an update.
  std::string updated{};
  /// The attribute that `source` gives, if any.
  std::string streamed{};
  ByteSource source{};
  /// The TTL, for the chunks.
  Item chunk_extras{};

  bool has_parts() const { return !plan.payloads.empty() || source; }
  Item claim() const { return claim_key(key, shape.last_key(), manifest.id); }

  void inherit_ttl(const Item& head, WallTime now);
  /// Carrying entries over is safe only if the head still has them, or their parts may be gone. New chunks copy the
  /// head's TTL, which can change without a manifest to show it.
  void require_unchanged(const Head& head);
  /// Completes the manifest, so the parts must have their places.
  Write head_write();
};

}  // namespace tailrace::items
