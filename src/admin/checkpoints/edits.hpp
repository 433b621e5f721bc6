#pragma once

#include <span>

#include "fleet/store/tables.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::admin {

/// A change to one lease. Without `before` it is created, and without `after` deleted.
struct Edit {
  std::optional<fleet::Lease> before;
  std::optional<fleet::Lease> after;
  std::string note{};

  const std::string& key() const { return (before ? before : after)->key; }
  CheckpointChange summary() const;
};

/// Adds the edit, unless the lease is as wanted already. Null stands for no lease.
void add_edit(std::vector<Edit>& edits, const fleet::Lease* stored, std::optional<fleet::Lease> wanted,
              std::string note);

/// Makes the edits, which were planned from `table`. Throws `Errc::conflict` if someone else changes one of the leases.
Task<> apply_edits(fleet::Tables& tables, const fleet::TableContents& table, std::span<const Edit> edits);

}  // namespace tailrace::admin
