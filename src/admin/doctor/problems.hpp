// What would stop a job, given its inventory and its permission checks. All of it is pure.
#pragma once

#include "admin/doctor/inventory.hpp"
#include "admin/doctor/job.hpp"

namespace tailrace::doctor {

/// Fills in the problems and notes of a report that has its checks.
void add_problems(Report& report, const Job& job, const Inventory& inventory, WallTime local_time);

/// What keeps the job from reading another account's stream, whatever the policies allow.
std::vector<Error> sharing_obstacles(const Job& job, const StreamEntry& stream);

}  // namespace tailrace::doctor
