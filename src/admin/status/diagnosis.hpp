#pragma once

#include <tuple>

#include "admin/status/symptoms.hpp"

namespace tailrace::inspection {

/// Follows symptoms from look to look.
class Diagnosis {
 public:
  /// `began` and `ended` enclose the scan that showed the symptoms. Returns the problems, the gravest first.
  std::vector<Problem> update(const std::vector<Symptom>& symptoms, Instant began, Instant ended);
  /// How many symptoms are still to pass, or to become problems, of those that the first look showed or could not see.
  size_t undecided() const { return undecided_; }

 private:
  using Identity = std::tuple<ProblemKind, std::string, std::string>;

  struct Course {
    Instant since;
    double mean_strength;
    /// A conclusion has to wait for it.
    bool awaited;
  };

  std::map<Identity, Course> courses_;
  bool has_looked_ = false;
  size_t undecided_ = 0;
};

}  // namespace tailrace::inspection
