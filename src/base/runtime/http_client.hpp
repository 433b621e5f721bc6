#pragma once

#include <functional>
#include <string>

#include "base/runtime/runtime.hpp"

namespace asio {
class io_context;
}

namespace tailrace {

/// Starts a request, as `Runtime::start_request` does. It must outlive the handles that it returns.
using HttpClient = std::move_only_function<CancelHandle(HttpRequest, HttpCallback)>;

/// A client that drives libcurl's transfers from the Asio loop, and reuses connections.
HttpClient make_http_client(asio::io_context& io, const std::string& ca_bundle);

}  // namespace tailrace
