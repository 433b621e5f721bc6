#pragma once

#include <map>
#include <tuple>

#include "admin/status/suspicions.hpp"

namespace tailrace::admin {

/// Follows suspicions from scan to scan, and turns those that last into problems.
class ProblemTracker {
 public:
  /// `began` and `ended` enclose the scan that showed the suspicions. Returns the problems, the gravest first.
  std::vector<Problem> update(const std::vector<Suspicion>& suspicions, Instant began, Instant ended);
  /// How many of the first scan's suspicions have neither gone away nor become problems.
  size_t undecided() const { return undecided_; }

 private:
  using Identity = std::tuple<ProblemKind, std::string, std::string>;

  struct History {
    Instant since;
    double mean_load;
    /// It counts as undecided until its grace is over. Later ones do not, or a busy fleet's status would never end.
    bool awaited;
  };

  std::map<Identity, History> histories_;
  bool has_scanned_ = false;
  size_t undecided_ = 0;
};

}  // namespace tailrace::admin
