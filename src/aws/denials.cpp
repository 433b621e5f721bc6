#include "aws/denials.hpp"

#include <algorithm>

namespace tailrace::aws {
namespace {

/// A denial counts as current only for this long. Some calls are rare, so no success may come to show that it is over.
constexpr Duration current_for = 15s;
constexpr Duration longest_gap_in_streak = 2min;

}  // namespace

void DenialTracker::note_allowed(const std::string& call) { allowed_[call].reset(); }

std::optional<Instant> DenialTracker::note_denied(const std::string& call, Instant now) {
  Instant first = Instant::min();
  if (const auto known = allowed_.find(call); known != allowed_.end()) {
    std::optional<Streak>& streak = known->second;
    first = streak && now - streak->last <= longest_gap_in_streak ? streak->first : now;
    streak = Streak{first, now};
  } else {
    for (const auto& [other, streak] : allowed_) {
      if (streak && now - streak->last <= current_for) first = std::max(first, streak->first);
    }
  }
  return now < first + grace_ ? std::optional(first + grace_) : std::nullopt;
}

std::optional<std::string> DenialTracker::current(Instant now) const {
  for (const auto& [call, streak] : allowed_) {
    if (streak && now - streak->last <= current_for) return call;
  }
  return std::nullopt;
}

}  // namespace tailrace::aws
