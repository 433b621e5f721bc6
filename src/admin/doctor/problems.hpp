// Judges what was found. All of it is pure.
#pragma once

#include "admin/doctor/job.hpp"
#include "admin/doctor/report.hpp"

namespace tailrace::doctor {

Report diagnose(const Job& job, Survey survey, std::vector<Check> checks, WallTime local_time);

/// What keeps the job from reading another account's stream, whatever the policies allow.
std::vector<Error> sharing_obstacles(const Job& job, const StreamSurvey& stream);

}  // namespace tailrace::doctor
