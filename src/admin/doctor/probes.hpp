#pragma once

#include "admin/doctor/policy.hpp"
#include "admin/doctor/services.hpp"

namespace tailrace::doctor {

/// Tries each need that can be tried without changing anything. The checks are in the order of the needs.
Task<std::vector<Check>> try_needs(Services& services, const Job& job, const Inventory& inventory,
                                   std::vector<Need> needs);

}  // namespace tailrace::doctor
