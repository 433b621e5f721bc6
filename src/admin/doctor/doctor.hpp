// Whether a job can run here, and what it needs to. Nothing in this layer changes anything at AWS.
#pragma once

#include "admin/doctor/policy.hpp"
#include "admin/doctor/report.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::doctor {

// Both go on after any failure of AWS or the network. They throw only for a job that is wrong in itself.

/// Looks at all that the job touches, and tries each of its permissions that can be tried harmlessly.
Task<Report> examine(EventLoop& loop, aws::Access access, Job job);

/// The least IAM policy that the job runs with. It needs no permission, and assumes what it cannot look up.
Task<Policy> least_policy(EventLoop& loop, aws::Access access, Job job);

}  // namespace tailrace::doctor
