// How a change reaches the table.
//
// A write with parts has three steps. It puts a claim, which is a small item that names a new generation. It writes the
// parts under that generation. Then, in one transaction, it writes the head and deletes the claim.
//
// The hazard is a collector that sees parts which no head refers to yet, and removes them just before their head is
// written. So the collector first deletes the claim, which makes that transaction fail. Whoever has deleted a claim
// knows that the parts which no head refers to by then will never be referred to.
#pragma once

#include <optional>
#include <string>

#include "tables/items/reads.hpp"

namespace tailrace::items {

/// One write of a head, with the parts that must be in place before it.
struct Change {
  PartOwner owner;
  dynamodb::Expressions expressions{};
  Plan plan{};
  /// Begins with the entries that an update keeps.
  Manifest manifest{};
  /// The attribute, if this is an update.
  std::string updated{};
  /// The attribute that `source` gives, if any.
  std::string streamed{};
  AsyncSource source{};
  /// The TTL, for the chunks.
  Item chunk_extras{};

  bool has_parts() const { return !plan.payloads.empty() || source; }
  void inherit_ttl(const Item& head, WallTime now);
  /// Adds to the condition that the head is still this one. An update keeps the entries of the other attributes, whose
  /// parts are removed if another writer replaces the head. New chunks also copy the head's TTL, which any client can
  /// change without changing the manifest.
  void require_unchanged(const Head& head);
};

enum class CommitOutcome { committed, condition_failed };

/// Writes the change's parts and its head, and after a put removes the chunks that it replaced. Throws
/// `Errc::unavailable` if a reply was lost and the table does not show what became of the write.
Task<CommitOutcome> commit_change(Storage& storage, Change& change);

/// Puts an ordinary item, or removes any item, in one request as a rule. Throws unless that was applied.
Task<dynamodb::WriteResult> write_without_parts(Storage& storage, dynamodb::Write write, dynamodb::Returns returns);

/// What a put must ask for, so that `remove_replaced_chunks` can follow it.
dynamodb::Returns returns_for_put(const ItemStoreOptions& options);

/// Removes the chunks of a head that has been replaced. What it cannot remove is left to the collector. So are the
/// objects, always: a backup or a copy of the table has chunks of its own, but shares the objects.
Task<> remove_replaced_chunks(Storage& storage, std::optional<Item> old_head,
                              std::optional<std::string> only_attribute = {});

Error condition_failed(std::string_view table);
Error contended(std::string_view table);

}  // namespace tailrace::items
