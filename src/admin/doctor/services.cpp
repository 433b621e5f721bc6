#include "admin/doctor/services.hpp"

#include <fmt/format.h>

#include "base/secrets.hpp"

namespace tailrace::doctor {

bool ServiceCaller::is_outage(const Error& error) {
  if (error.code() == Errc::no_credentials) return true;
  // A bare status is a proxy's answer, and an error without any code had no answer at all.
  if (error.service_code().starts_with("HTTP ")) return true;
  return error.service_code().empty() && (error.code() == Errc::unavailable || error.code() == Errc::rejected);
}

Task<Error> ServiceCaller::timeout_error(std::chrono::seconds limit) {
  const std::string url = url_without_secrets(co_await client_.url());
  co_return Error(Errc::unavailable, fmt::format("{} at {} gave no answer within {} s", name_, url, limit.count()),
                  "check the endpoint, any proxy, and the route to it: a private subnet needs a VPC endpoint or NAT");
}

}  // namespace tailrace::doctor
