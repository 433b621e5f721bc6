#pragma once

#include <memory>
#include <string>

#include "consumer/board.hpp"
#include "support/logger.hpp"

namespace tailrace::cli {

/// Serves a worker's metrics, liveness and readiness over HTTP, on threads of its own.
class Listener {
 public:
  static constexpr const char* help = "Serve /metrics for Prometheus, /livez and /readyz";

  /// Does nothing if the address is empty. Throws if it is not `HOST:PORT`, or cannot be bound.
  Listener(const std::string& address, std::shared_ptr<const consumer::Board> board, const Logger& log);
  ~Listener();

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace tailrace::cli
