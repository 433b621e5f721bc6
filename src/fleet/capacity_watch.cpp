#include "fleet/capacity_watch.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace tailrace::fleet {
namespace {

constexpr Duration capacity_check_interval = 5s;
constexpr Duration capacity_description_life = 30s;
/// A smaller change of pace than this is not logged.
constexpr double notable_change = 1.3;

bool differs_notably(double stretch, double logged) {
  return (stretch > 1) != (logged > 1) || stretch > logged * notable_change || logged > stretch * notable_change;
}

const std::string& name_of_table(Tables& tables, double PerTable::* table) {
  if (table == &PerTable::coordinator) return tables.coordinator_name();
  return table == &PerTable::metrics ? tables.in_metrics_table().table().name() : tables.name();
}

}  // namespace

Task<> sleep_for_pace(const Context& context, Instant started, Duration Pace::* interval) {
  const auto left = [&] { return started + context.tables.pace().*interval - context.runtime.now(); };
  do {
    co_await context.runtime.sleep(std::min(left(), capacity_check_interval));
  } while (left() > Duration::zero());
}

uint64_t CapacityWatch::count_throttled_reads() const {
  const auto& requests = context_.tables.client().usage().requests;
  uint64_t count = 0;
  for (const char* operation : {"GetItem", "Query", "Scan"}) {
    if (const auto found = requests.find(operation); found != requests.end()) count += found->second.throttled;
  }
  return count;
}

// Workers that start together do not see each other at first, so one that has only just begun counts again sooner.
Instant CapacityWatch::census_due(Instant began) const {
  const Pacer& pacer = context_.tables.pacer();
  const Instant last = std::max(pacer.scanned_at(), census_tried_at_);
  const Duration age = std::max(last, began) - began;
  const auto soon = std::chrono::duration_cast<Duration>((age + capacity_check_interval / 2) * pacer.pace().stretch);
  return last + std::min(soon, pacer.pace().census);
}

std::string CapacityWatch::explain_slowness() const {
  const Pacer& pacer = context_.tables.pacer();
  const Pace& pace = pacer.pace();
  const Census& census = pacer.census();
  const bool index_alone = pace.stretch <= 1;
  const std::string what =
      fmt::format("{}table '{}'", index_alone ? "the index of " : "", name_of_table(context_.tables, pace.tightest));
  const bool scans_to_discover = has_assigning_leader(census.version) && !pacer.capacity().index_active;
  return fmt::format(
      "{} has {} read units, too few for {} Tailrace and {} Java workers with {} leases{}{}, so we read it {:.1f} "
      "times less often, and a failover can take up to {:.0f} s longer; give it {:.0f} read units, or switch it to "
      "on-demand",
      what, index_alone ? pacer.capacity().index_reads : pacer.capacity().reads.*pace.tightest, census.our_workers,
      census.java_workers, census.leases, scans_to_discover ? " while the owner index is not ready" : "",
      pacer.cautious() ? " (reads were throttled)" : "", index_alone ? pace.index_stretch : pace.stretch,
      std::ceil(to_seconds(pace.failover_delay)), std::ceil(index_alone ? pace.index_units_needed : pace.units_needed));
}

void CapacityWatch::log_read_pace() {
  const Pace& pace = context_.tables.pace();
  if (!differs_notably(pace.stretch, logged_stretch_) && !differs_notably(pace.index_stretch, logged_index_stretch_))
    return;
  logged_stretch_ = pace.stretch;
  logged_index_stretch_ = pace.index_stretch;
  if (pace.slowed()) {
    context_.log.warning("{}", explain_slowness());
  } else {
    context_.log.info("table '{}' is read at the usual pace again", context_.tables.name());
  }
}

// Renewals cannot be made less often: every worker of the fleet, of either kind, judges them by the failover time.
void CapacityWatch::log_write_shortage() {
  const Pacer& pacer = context_.tables.pacer();
  const double units = pacer.capacity().lease_writes;
  const bool too_few = units > 0 && pacer.pace().write_units_needed > units;
  if (std::exchange(logged_write_shortage_, too_few) || !too_few) return;
  context_.log.warning(
      "table '{}' has {} write units, but renewing its {} leases takes {:.0f}, so leases will be lost; raise its write "
      "capacity, or failoverTimeMillis throughout the fleet",
      context_.tables.name(), units, pacer.census().leases, std::ceil(pacer.pace().write_units_needed));
}

// No failure here ends the worker, which can go on at the pace that it has.
Task<> CapacityWatch::run(bool has_assigning_leader) {
  Runtime& runtime = context_.runtime;
  Pacer& pacer = context_.tables.pacer();
  pacer.join(context_.worker_id, has_assigning_leader);
  const Instant began = runtime.now();
  Instant describe_at = began;
  for (uint64_t throttled = count_throttled_reads();;) {
    const bool was_throttled = count_throttled_reads() > throttled;
    throttled = count_throttled_reads();
    pacer.note_throttling(was_throttled, runtime.now());
    if (was_throttled || runtime.now() >= describe_at) {
      describe_at = runtime.now() + capacity_description_life;
      if (const Result<> result = co_await attempt(context_.tables.describe_capacity()); !result)
        context_.log.debug("could not look up the tables' capacity: {}", result.error().what());
    }
    if (pacer.capacity().limits_anything() && runtime.now() >= census_due(began)) {
      census_tried_at_ = runtime.now();
      if (const auto result = co_await attempt(context_.tables.scan_now({.attempts = 1})); !result)
        context_.log.debug("could not count the fleet's workers: {}", result.error().what());
    }
    log_read_pace();
    log_write_shortage();
    co_await runtime.sleep(runtime.random_between(capacity_check_interval / 2, capacity_check_interval));
  }
}

}  // namespace tailrace::fleet
