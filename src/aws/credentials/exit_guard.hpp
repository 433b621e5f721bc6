#pragma once

#include "base/time.hpp"

namespace tailrace::aws {

/// Marks work that may be going on, on a thread that nobody joins, when the process exits.
///
/// `exit` has OpenSSL free its tables, which would crash a thread in the middle of a handshake, and it would leave a
/// credential program running. So the process first tells all such work to stop, and waits a moment for it to do so.
class ExitGuard {
 public:
  /// How often guarded work should call `check`.
  static constexpr Duration check_interval = 20ms;

  /// Throws as `check` does.
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();

  /// Throws `Errc::no_credentials` once the process is exiting.
  static void check();
};

/// Sleeps, but throws as `ExitGuard::check` does.
void pause_for(Duration duration);

}  // namespace tailrace::aws
