#pragma once

#include <string>

#include "base/runtime/http.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {

/// What a service said when it refused a request.
struct ServiceError {
  /// Such as `ResourceNotFoundException`, or `HTTP 503` if the reply names nothing.
  std::string type;
  std::string message;
  Errc code = Errc::rejected;
  /// The bucket's region, if S3 names it. The name is not checked.
  std::string region{};
};

/// Reads both JSON and XML error replies.
ServiceError parse_service_error(const HttpResponse& response);

}  // namespace tailrace::aws
