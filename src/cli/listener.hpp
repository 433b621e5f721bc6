#pragma once

#include <memory>
#include <string>

#include "cli/http_server.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::cli {

inline constexpr const char* listen_help = "Serve /metrics for Prometheus, /livez and /readyz";

/// `--listen`: serves a consumer's snapshot for as long as the result lives. Taking one never waits for the worker, so
/// a worker that hangs can be reported. Null if the address is empty. Throws if it is not `HOST:PORT`, or is taken.
std::unique_ptr<HttpServer> start_listener(const std::string& address, const Consumer& consumer);

}  // namespace tailrace::cli
