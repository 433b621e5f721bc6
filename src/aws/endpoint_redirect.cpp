#include "aws/endpoint_redirect.hpp"

#include <fmt/format.h>

#include "aws/service_error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace tailrace::aws {

bool is_redirect(const HttpResponse& response) {
  return response.status == 301 || response.status == 302 || response.status == 307;
}

bool may_be_misdirected(const HttpRequest& request, const HttpResponse& response) {
  if (response.status != 400) return is_redirect(response);
  // The reply to HEAD has no body to say what was wrong.
  if (request.method == "HEAD" || !response.header("x-amz-bucket-region").empty()) return true;
  const std::string type = parse_service_error(response).type;
  return type == "AuthorizationHeaderMalformed" || type == "IllegalLocationConstraintException";
}

Error redirect_error(std::string_view bucket, const Endpoint& used, bool custom_endpoint,
                     const HttpResponse& response) {
  const auto [type, message, code, region] = parse_service_error(response);
  const std::string start =
      fmt::format("the endpoint {} redirects the calls about {}", url_without_secrets(used.url), bucket);
  // A new bucket's redirects are temporary. One that names no region may be a proxy's.
  if (response.status != 301 || region.empty()) {
    return {Errc::unavailable, fmt::format("{} ({}), and names no other region to follow it to", start, type),
            "check the bucket's region, the endpoint and any proxy", type};
  }
  return {Errc::rejected, fmt::format("{} to the region '{}'", start, printable(region)),
          custom_endpoint ? "name that region's endpoint in AWS_ENDPOINT_URL_S3, or name none"
                          : fmt::format("use a bucket in the same partition as {}", used.signing_region),
          type};
}

}  // namespace tailrace::aws
