#pragma once

#include <array>
#include <csignal>

namespace tailrace::cli {

/// While one exists, SIGINT, SIGTERM and SIGHUP are only noted, so that a command can finish what it has in hand and
/// say where it stopped. If it has not ended ten seconds later, as when stderr is blocked, SIGALRM ends it.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool has_come();
  /// Ends the process by the signal that came, which tells a shell to stop its script too.
  [[noreturn]] static void end_process();

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, signals.size()> before_{};
};

}  // namespace tailrace::cli
