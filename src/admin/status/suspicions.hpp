#pragma once

#include "admin/status/observation.hpp"
#include "base/settings/settings.hpp"

namespace tailrace::admin {

/// A possible problem, as one scan shows it. Leases hold no times, so one scan cannot tell a dead worker from one that
/// is about to renew. Most suspicions are therefore a problem only if they last.
struct Suspicion {
  ProblemKind kind{};
  std::string subject{};
  /// Suspicions of one kind with the same description are reported together.
  std::string description{};
  /// It is a problem once it has been there this long, with the same evidence, such as an unchanged counter.
  Duration grace{};
  std::string evidence{};
  /// Whether a single status waits for it. It does not if even a healthy fleet would take too long to disprove it.
  bool worth_waiting_for = true;
  /// For a measurement that fluctuates: its ratio to the threshold. It is a problem only while this averages 1 or more.
  double load = 1;
};

/// `settings` must be the fleet's. A checkpoint can count as stalled once its lag is over `stall_after`.
std::vector<Suspicion> find_suspicions(const Observation& seen, const Settings& settings, Duration stall_after);

/// How long a living holder can leave its lease unrenewed.
Duration longest_silence(const fleet::Lease& lease, const fleet::TableContents& table, const Settings& settings);

}  // namespace tailrace::admin
