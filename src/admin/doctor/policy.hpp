// From the table of permissions to one job's needs, and from those to an IAM policy. All of it is pure.
#pragma once

#include "admin/doctor/resources.hpp"

namespace tailrace::doctor {

/// One action on one resource.
struct Need {
  std::string_view action;
  Resource resource;
};

/// What to do with a need that depends on something that could not be looked up. A policy has it, so that the job can
/// run. A check does not, since its denial may be no problem at all.
enum class IfUnknown { include, leave_out };

/// Each once, in the order of the table. They point into the inventory.
std::vector<Need> needs_of(const Job& job, const Inventory& inventory, IfUnknown if_unknown);

Policy policy_for(const Job& job, const Inventory& inventory);

}  // namespace tailrace::doctor
