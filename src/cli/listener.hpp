#pragma once

#include <memory>
#include <string>

#include "base/logger.hpp"
#include "consumer/monitoring/published_snapshot.hpp"

namespace tailrace::cli {

class HttpServer;

/// Serves a worker's metrics, liveness and readiness over HTTP. One thread of its own serves every connection, so an
/// idle or slow client delays no other, and a control thread that hangs can be reported.
class Listener {
 public:
  static constexpr const char* help = "Serve /metrics for Prometheus, /livez and /readyz";

  /// Does nothing if the address is empty. Throws if it is not `HOST:PORT`, or cannot be bound.
  Listener(const std::string& address, std::shared_ptr<const consumer::PublishedSnapshot> published, const Logger& log);
  ~Listener();

 private:
  std::unique_ptr<HttpServer> server_;
};

}  // namespace tailrace::cli
