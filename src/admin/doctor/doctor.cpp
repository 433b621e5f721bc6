#include "admin/doctor/doctor.hpp"

#include "admin/doctor/probes.hpp"
#include "admin/doctor/problems.hpp"
#include "admin/doctor/surveyor.hpp"

namespace tailrace::doctor {
namespace {

/// Fetches the credentials once and has `access` keep to them, so that every call is by the identity that is reported.
Task<Identity> fix_credentials(Runtime& runtime, aws::Access& access) {
  const Result<aws::Credentials> found = co_await attempt(runtime.offload(Pool::blocking_io, access.credentials));
  if (!found) {
    access.credentials = nullptr;
    co_return Identity{.origin = std::unexpected(found.error())};
  }
  access.credentials = [credentials = *found] { return credentials; };
  co_return Identity{.origin = found->origin, .expires = found->expires, .account = found->account_id};
}

Task<Survey> look_around(EventLoop& loop, Services& services, const Job& job, Identity identity) {
  Survey survey = plan_survey(services, job);
  survey.identity = std::move(identity);
  if (const Result<std::string>& origin = survey.identity.origin; !origin) {
    for (Inquirer* service : services.all()) service->give_up({Errc::no_credentials, origin.error().cause()});
  }
  co_await take_survey(loop, services, job, survey);
  co_return survey;
}

}  // namespace

Task<Report> examine(EventLoop& loop, aws::Access access, Job job) {
  const Identity identity = co_await fix_credentials(loop, access);
  Services services(loop, access);
  Survey survey = co_await look_around(loop, services, job, identity);
  std::vector<Check> checks = co_await try_needs(services, job, survey, needs_of(job, survey, Doubtful::leave_out));
  survey.endpoints = co_await list_endpoints(services, job, survey);
  co_return diagnose(job, std::move(survey), std::move(checks), loop.wall_time());
}

Task<Policy> least_policy(EventLoop& loop, aws::Access access, Job job) {
  const Identity identity = co_await fix_credentials(loop, access);
  Services services(loop, access);
  const Survey survey = co_await look_around(loop, services, job, identity);
  co_return policy_for(job, survey);
}

}  // namespace tailrace::doctor
