#pragma once

#include "admin/doctor/job.hpp"
#include "admin/doctor/services.hpp"
#include "admin/doctor/survey.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::doctor {

/// Names all that the job touches, with nothing yet known of it. Contacts nothing, and throws `Errc::invalid_argument`
/// for a name that a worker would refuse too.
Survey plan_survey(Services& services, const Job& job);

/// Fills the survey in, by calls that only read. A failure is kept in the place of what it hides.
Task<> take_survey(EventLoop& loop, Services& services, const Job& job, Survey& survey);

/// Lists the services that the job uses, with what has gone wrong at each so far.
Task<std::vector<ServiceEndpoint>> list_endpoints(Services& services, const Job& job, const Survey& survey);

}  // namespace tailrace::doctor
