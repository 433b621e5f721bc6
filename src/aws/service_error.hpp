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
  /// The region that S3 expected the request to be signed for, if it says.
  std::string region{};
};

/// The text of the first element of that name. Empty if there is none.
std::string xml_text(std::string_view xml, std::string_view tag);

/// Reads both JSON and XML error replies.
ServiceError parse_service_error(const HttpResponse& response);

}  // namespace tailrace::aws
