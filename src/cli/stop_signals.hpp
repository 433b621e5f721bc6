#pragma once

#include <functional>
#include <thread>

#include "support/time.hpp"

namespace tailrace::cli {

/// Turns SIGINT, SIGTERM and SIGHUP into a request to stop. A second signal, or a stop that outlasts its limit, ends
/// the process.
class StopSignals {
 public:
  /// Must come before any other thread is started, because threads inherit which signals they block.
  static void block();

  /// `request_stop` is called on a thread of this object's own.
  StopSignals(std::function<void()> request_stop, Duration limit);
  ~StopSignals();

 private:
  std::jthread thread_;
};

}  // namespace tailrace::cli
