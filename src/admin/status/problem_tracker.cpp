#include "admin/status/problem_tracker.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace tailrace::admin {
namespace {

constexpr double weight_of_one_scan = 0.25;

/// When a lease's holder is silent, the stored throughput is out of date and the stall is explained already.
bool follows_from_silence(ProblemKind kind) { return kind == ProblemKind::stalled || kind == ProblemKind::hot_shard; }

}  // namespace

std::vector<Problem> ProblemTracker::update(const std::vector<Suspicion>& suspicions, Instant began, Instant ended) {
  const bool is_first_scan = !std::exchange(has_scanned_, true);
  const std::map<Identity, History> earlier = std::exchange(histories_, {});
  // A stall that shows only once the lag is measured was there at the first scan too.
  const auto was_hidden = [&](const Suspicion& suspicion) {
    const auto unmeasured = earlier.find({ProblemKind::unmeasured, suspicion.subject, ""});
    return suspicion.kind == ProblemKind::stalled && unmeasured != earlier.end() && unmeasured->second.awaited;
  };
  std::vector<const Suspicion*> lasting;
  std::vector<const Suspicion*> undecided;
  std::set<std::string_view> silent;
  for (const Suspicion& suspicion : suspicions) {
    Identity identity{suspicion.kind, suspicion.subject, suspicion.evidence};
    const auto known = earlier.find(identity);
    History& history = histories_[std::move(identity)] =
        known != earlier.end() ? known->second : History{ended, suspicion.load, is_first_scan || was_hidden(suspicion)};
    history.mean_load += (suspicion.load - history.mean_load) * weight_of_one_scan;
    if (began - history.since >= suspicion.grace || suspicion.grace == Duration{}) {
      if (history.mean_load >= 1) lasting.push_back(&suspicion);
      if (suspicion.kind == ProblemKind::silent_lease) silent.insert(suspicion.subject);
    } else if (suspicion.worth_waiting_for && history.awaited) {
      undecided.push_back(&suspicion);
    }
  }
  const auto is_explained = [&](const Suspicion* suspicion) {
    return follows_from_silence(suspicion->kind) && silent.contains(suspicion->subject);
  };
  std::erase_if(lasting, is_explained);
  std::erase_if(undecided, is_explained);
  undecided_ = undecided.size();

  std::map<std::pair<ProblemKind, std::string_view>, std::set<std::string>> groups;
  for (const Suspicion* suspicion : lasting)
    groups[{suspicion->kind, suspicion->description}].insert(suspicion->subject);
  std::vector<Problem> problems;
  for (auto& [group, subjects] : groups) {
    subjects.erase("");
    problems.push_back({group.first, {subjects.begin(), subjects.end()}, std::string(group.second)});
  }
  return problems;
}

}  // namespace tailrace::admin
