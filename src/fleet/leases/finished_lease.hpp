#pragma once

#include "fleet/leases/held_lease.hpp"

namespace tailrace::fleet {

/// Looks after a lease at `SHARD_END`: creates any child's lease that is missing, and deletes this one once the
/// children have checkpoints. Returns then, or when the tenure is no longer held.
///
/// As in KCL this is the holder's job and not the leader's, so it is done whichever kind of worker leads.
Task<> hold_finished_lease(const Context& context, HeldLease& tenure);

}  // namespace tailrace::fleet
