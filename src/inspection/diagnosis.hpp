#pragma once

#include <tuple>

#include "inspection/symptoms.hpp"

namespace tailrace::inspection {

/// Follows symptoms from look to look.
class Diagnosis {
 public:
  /// `began` and `ended` enclose the scan that showed the symptoms. Returns the problems, the gravest first.
  std::vector<Problem> update(const std::vector<Symptom>& symptoms, Instant began, Instant ended);
  /// How many of the first look's symptoms are still to pass, or to become problems.
  size_t undecided() const { return undecided_; }

 private:
  using Identity = std::tuple<ProblemKind, std::string, std::string>;

  struct Course {
    Instant since;
    double mean_strength;
  };

  std::map<Identity, Course> courses_;
  std::optional<Instant> first_look_;
  size_t undecided_ = 0;
};

}  // namespace tailrace::inspection
