// This folder has what a worker does while its fleet works as KCL 2.x does: before the upgrade to 3.x, and after a
// rollback. There is no lock and no assignment then. Each worker scans the table and takes leases for itself.
//
// `LeaseTaker` is that loop, and rules.hpp its decisions. One worker, which all pick by the same rule, also syncs the
// shards and runs the `Upgrader`. A lease that has been taken is held just as in 3.x, by fleet/leases.
#pragma once

#include <map>

#include "fleet/capacity_watch.hpp"
#include "fleet/kcl2/rules.hpp"
#include "fleet/kcl2/upgrader.hpp"
#include "fleet/leadership/worker_metrics_reporter.hpp"
#include "fleet/leases/lease_holder.hpp"
#include "fleet/lineage/stream_sync.hpp"

namespace tailrace::fleet {

class LeaseTaker {
 public:
  LeaseTaker(const Context& context, const WorkerMetricsReporter& reporter, LeaseHolder& holder);

  Task<> run();

 private:
  /// A lease's counter, and when this worker first saw it with that value.
  struct Sighting {
    int64_t counter = 0;
    Instant since{};
  };
  struct Leadership {
    StreamSync stream_sync;
    Upgrader upgrader;
  };

  Task<> keep_taking();
  Task<> round();
  std::vector<TakeView> observe(const TableContents& table);
  Task<> take_leases(const TableContents& table);
  Task<> lead_if_picked(const TableContents& table);

  const Context& context_;
  const WorkerMetricsReporter& reporter_;
  LeaseHolder& holder_;
  cloudwatch::Scope scope_;
  CapacityWatch capacity_watch_;
  std::map<std::string, Sighting> sightings_;
  Instant steal_at_{};
  bool created_leases_ = false;
  bool shows_in_table_ = false;
  std::optional<Leadership> leadership_;
};

}  // namespace tailrace::fleet
