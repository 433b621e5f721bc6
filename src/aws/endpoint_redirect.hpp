// How S3 says that a bucket is in another region. Only the region's name is ever read, and never a host or a URL.
#pragma once

#include <string>

#include "aws/endpoint.hpp"
#include "base/runtime/http.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {

bool is_redirect(const HttpResponse& response);
/// Whether S3 may have refused a request only because it went to the wrong region, or was signed for one.
bool may_be_misdirected(const HttpRequest& request, const HttpResponse& response);
/// For a redirect that was not followed. `bucket` is as in `Call::resource`.
Error redirect_error(std::string_view bucket, const Endpoint& used, bool custom_endpoint, const HttpResponse& response);

}  // namespace tailrace::aws
