// This folder has what a worker does while its fleet works as KCL 2.x does: before the upgrade to 3.x, and after a
// rollback. There is no lock and no assignment then. Each worker scans the table and takes leases for itself.
//
// `run_lease_taker` is that loop, and rules.hpp its decisions. One worker, which all pick by the same rule, also syncs
// the shards and runs the `Upgrader`. A lease that has been taken is held just as in 3.x, by fleet/leases.
#pragma once

#include "fleet/leadership/worker_metrics_reporter.hpp"
#include "fleet/leases/lease_holder.hpp"

namespace tailrace::fleet {

Task<> run_lease_taker(const Context& context, const WorkerMetricsReporter& reporter, LeaseHolder& holder);

}  // namespace tailrace::fleet
