// From the table of permissions to one job's needs, and from those to an IAM policy. All of it is pure.
#pragma once

#include "admin/doctor/targets.hpp"

namespace tailrace::doctor {

/// One action on one resource.
struct Need {
  std::string_view action;
  Resource resource;
};

/// What to do with a need that hangs on something which the survey could not see. A policy has it, so that the job can
/// run. A check does not, since its denial may be no problem at all.
enum class Doubtful { include, leave_out };

/// Each once, in the order of the table. They point into the survey.
std::vector<Need> needs_of(const Job& job, const Survey& survey, Doubtful doubtful);

struct Policy {
  /// JSON, as IAM takes it.
  std::string document;
  /// What was assumed for want of a look, and what else its user has to do.
  std::vector<std::string> remarks;
};

Policy policy_for(const Job& job, const Survey& survey);

}  // namespace tailrace::doctor
