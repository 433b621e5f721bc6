#pragma once

#include <functional>

#include "admin/status/diagnosis.hpp"
#include "admin/status/lag_meter.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::inspection {

struct InspectionOptions {
  /// A name, an ARN or a multi-stream identifier. Empty means whatever the table names.
  std::string stream{};
  Duration stall_time = 5min;
};

/// Looks at a fleet from outside, and never writes.
class Inspector {
 public:
  Inspector(fleet::Tables& tables, aws::Client& kinesis, const Settings& settings, InspectionOptions options);

  /// Scans once, and measures lag for up to `time_for_lag`. Its problems draw on the earlier looks too.
  Task<FleetStatus> look(Duration time_for_lag = 1h);
  /// Looks until nothing is undecided. `on_wait` is given each look but the last.
  Task<FleetStatus> conclude(std::function<void(const FleetStatus&)> on_wait = {});
  /// Sleeps until another look is worth its cost.
  Task<> rest();

 private:
  struct Listed {
    StreamStatus stream;
    Instant listed_at = Instant::min();
    Instant described_at = Instant::min();
  };

  Task<> list(Listed& listed);
  Task<> add_streams(FleetStatus& status);

  fleet::Tables& tables_;
  aws::Client& kinesis_;
  Runtime& runtime_;
  const Settings& settings_;
  InspectionOptions options_;
  LagMeter lag_meter_;
  Diagnosis diagnosis_;
  std::optional<Instant> scanned_at_;
  size_t items_scanned_ = 0;
  /// By `StreamRef::id`.
  std::map<std::string, Listed> streams_;
};

}  // namespace tailrace::inspection
