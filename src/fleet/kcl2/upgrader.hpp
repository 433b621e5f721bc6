#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::migration {

/// What keeps a fleet that works as KCL 2.x does from its next stage, apart from the index. Empty if nothing does.
std::vector<std::string> upgrade_blockers(const fleet::TableContents& table, WallTime now, Duration report_interval);

/// The 2.x leader's part in the upgrade to 3.x.
class Upgrader {
 public:
  Upgrader(fleet::Tables& tables, const Settings& settings, const std::string& worker_id, cloudwatch::Metrics& metrics,
           const Logger& log)
      : tables_(tables),
        settings_(settings),
        worker_id_(worker_id),
        runtime_(metrics.runtime()),
        scope_(metrics, "Migration"),
        log_(log) {}

  /// Takes each scan in turn, for as long as this worker leads.
  Task<> step(const fleet::TableContents& table, WallTime now);

 private:
  bool baked(bool ready, fleet::ClientVersion stage);
  Task<> ask_for_index();

  fleet::Tables& tables_;
  const Settings& settings_;
  const std::string& worker_id_;
  Runtime& runtime_;
  cloudwatch::Scope scope_;
  const Logger& log_;
  /// The stage in which the fleet has been ready without a break, and since when.
  std::optional<std::pair<fleet::ClientVersion, Instant>> ready_;
  Instant ask_for_index_at_ = Instant::min();
};

}  // namespace tailrace::migration
