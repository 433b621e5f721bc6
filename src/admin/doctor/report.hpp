#pragma once

#include "admin/doctor/survey.hpp"

namespace tailrace::doctor {

/// What came of trying one action on one resource.
struct Check {
  enum class Outcome { allowed, denied, untried };

  std::string action;
  std::string resource;
  Outcome outcome = Outcome::untried;
  /// Why it was not tried, or what AWS gave as the ground for denying it.
  std::string reason{};
  /// Something other than IAM that went wrong in trying.
  std::optional<Error> failure{};
};

struct Report {
  Survey survey;
  std::vector<Check> checks;
  /// What would stop the job. Each has a remedy.
  std::vector<Error> problems;
  /// What would not, but is worth knowing.
  std::vector<std::string> notes;
};

}  // namespace tailrace::doctor
