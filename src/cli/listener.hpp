#pragma once

#include <memory>
#include <string>

#include "cli/http_server.hpp"
#include "tailrace/consumer.hpp"
#include "tailrace/producer.hpp"

namespace tailrace::cli {

inline constexpr const char* listen_help = "Serve /metrics for Prometheus, /livez and /readyz";

/// Serves on `HOST:PORT` for as long as the result lives. Null if the address is empty. Throws if it is malformed or
/// taken.
std::unique_ptr<HttpServer> start_listener(const std::string& address, HttpServer::Handler routes);

/// For `/livez` and `/readyz`.
HttpServer::Reply health_reply(const std::string& why_not);
HttpServer::Reply metrics_reply(std::shared_ptr<const std::string> page);
HttpServer::Reply unknown_path_reply();

/// `--listen`: serves a consumer's snapshot for as long as the result lives. Taking one never waits for the worker, so
/// a worker that hangs can be reported.
std::unique_ptr<HttpServer> start_listener(const std::string& address, const Consumer& consumer);
/// The same for a producer, which is live and ready for as long as it exists.
std::unique_ptr<HttpServer> start_listener(const std::string& address, const Producer& producer);

}  // namespace tailrace::cli
