#pragma once

#include "admin/status/fleet_status.hpp"
#include "base/settings/settings.hpp"

namespace tailrace::inspection {

/// Something that one look shows. Leases hold no times, so most symptoms are a problem only if they last.
struct Symptom {
  ProblemKind kind{};
  std::string subject{};
  /// Symptoms of one kind with the same words are reported together.
  std::string complaint{};
  /// It is a problem once it has been there this long, with the same evidence.
  Duration patience{};
  std::string evidence{};
  /// False if even a healthy fleet takes too long to disprove it.
  bool worth_waiting_for = true;
  /// For a measurement that wavers: it is a problem only while this averages 1 or more.
  double strength = 1;
};

/// `settings` must be the fleet's. A checkpoint can count as stalled once its lag is over `stall_time`.
std::vector<Symptom> find_symptoms(const FleetStatus& status, const Settings& settings, Duration stall_time);

/// How long a living holder can leave its lease unrenewed.
Duration longest_silence(const fleet::Lease& lease, const fleet::TableContents& table, const Settings& settings);

}  // namespace tailrace::inspection
