#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"

namespace tailrace::fleet {

enum class MoveReason { unowned, expired, holder_left, handoff_overdue, balance, cpu };

std::string_view describe(MoveReason why);
/// Whether the lease has a live holder, and so moves by a handoff.
inline bool is_graceful(MoveReason why) { return why == MoveReason::balance || why == MoveReason::cpu; }

struct LeaseView {
  std::string key;
  /// During a handoff, the receiver.
  std::string worker{};
  double kibps = 0;
  /// Set if the lease needs a new holder.
  std::optional<MoveReason> free{};
  /// Not yet expired, but its renewal is late or still to begin.
  bool overdue = false;
  bool in_handoff = false;
  bool finished = false;
  bool waits_for_parent = false;
  /// It is unfinished, and the parent of a lease that waits.
  bool awaited = false;
  /// Its holder has not renewed it yet, and so would not notice a handoff.
  bool not_adopted = false;
};

/// A worker counts as short of CPU only after this many reports in a row.
inline constexpr size_t cpu_samples = 3;

/// A worker that can be given leases.
struct Candidate {
  std::string id;
  /// Its latest samples, in percent.
  std::vector<double> cpu{};
  double cpu_limit = 100;
  /// It has given up a lease because of its CPU.
  bool shed_lease_for_cpu = false;
  /// It may have died under an earlier leader, so it gets a lease only as a last resort.
  bool may_be_dead = false;
};

struct FleetView {
  std::vector<LeaseView> leases;
  std::vector<Candidate> candidates;
  /// No lease has moved for so long that the CPU samples show the present state.
  bool cpu_is_current = false;
};

struct Move {
  std::string key;
  std::string from;
  std::string to;
  MoveReason why;

  bool operator==(const Move&) const = default;
};

/// Places the free leases, or if there are none to place and no renewal is overdue, evens out the load.
std::vector<Move> plan_moves(const FleetView& fleet, const Settings& settings);

}  // namespace tailrace::fleet
