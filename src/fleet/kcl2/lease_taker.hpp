#pragma once

#include <functional>
#include <map>

#include "fleet/capacity_watch.hpp"
#include "fleet/kcl2/taking.hpp"
#include "fleet/kcl2/upgrader.hpp"
#include "fleet/leadership/reporter.hpp"
#include "fleet/lineage/stream_sync.hpp"

namespace tailrace::fleet {

/// A worker's duties while its fleet works as KCL 2.x does: it takes its own leases, and there is no lock.
class LeaseTaker {
 public:
  /// `offer` is told of each lease that names this worker.
  LeaseTaker(const Context& context, const Reporter& reporter, std::function<void(const std::string& key)> offer);

  Task<> run();

 private:
  struct Sighting {
    int64_t counter = 0;
    Instant since{};
  };
  struct Leadership {
    StreamSync stream_sync;
    migration::Upgrader upgrader;
  };

  Task<> keep_taking();
  Task<> round();
  std::vector<TakeView> observe(const TableContents& table);
  Task<> take_leases(const TableContents& table);
  Task<> lead(const TableContents& table);

  const Context& context_;
  const Reporter& reporter_;
  std::function<void(const std::string&)> offer_;
  cloudwatch::Scope scope_;
  CapacityWatch capacity_watch_;
  std::map<std::string, Sighting> sightings_;
  Instant steal_at_{};
  bool created_leases_ = false;
  bool shows_in_table_ = false;
  std::optional<Leadership> leadership_;
};

}  // namespace tailrace::fleet
