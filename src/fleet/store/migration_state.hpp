#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"
#include "tailrace/item.hpp"

namespace tailrace::fleet {

/// How far the move from three tables to one has come. The values are those of the metric `StatusOrdinal`.
enum class TableStatus { unknown, init, deployed, pending, complete };

/// How far the upgrade from KCL 2.x has come. `init` is never stored: it stands for having no item.
enum class ClientVersion { init, upgrade_from_2x, rolled_back, with_rollback, final };

/// Without the stored prefix, as in `DEPLOYED` and `3X_WITH_ROLLBACK`.
std::string_view name_of(TableStatus status);
std::string_view name_of(ClientVersion version);

/// Whether a leader assigns the leases. Otherwise each worker takes its own, as in 2.x.
inline bool has_assigning_leader(ClientVersion version) { return version >= ClientVersion::with_rollback; }
inline bool has_reports(ClientVersion version) {
  return version != ClientVersion::init && version != ClientVersion::rolled_back;
}

template <class State>
struct Transition {
  State state{};
  std::string by{};
  WallTime at{};
};

/// `TableMigration3.5` or `Migration3.0`, which have one shape.
template <class State>
struct StateItem : Transition<State> {
  /// Newest first.
  std::vector<Transition<State>> history{};
  /// As stored, with the lease table's key attribute.
  Item item{};

  /// Throws `Errc::corrupt_data`.
  static StateItem read(const Item& item);
  /// A new item.
  static StateItem first(Transition<State> transition);
  /// The same item after one more transition, with its other attributes kept.
  StateItem then(Transition<State> transition) const;

  static const char* key();
  static const char* state_attribute();
};

using TableMigration = StateItem<TableStatus>;
using VersionMigration = StateItem<ClientVersion>;

}  // namespace tailrace::fleet
