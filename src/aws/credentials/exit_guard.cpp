#include "aws/credentials/exit_guard.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

#include <openssl/crypto.h>

#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr Duration longest_wait_at_exit = 500ms;

constinit std::atomic<int> live_guards = 0;
constinit std::atomic<bool> is_exiting = false;

void stop_guarded_work() {
  is_exiting = true;
  const Instant deadline = std::chrono::steady_clock::now() + longest_wait_at_exit;
  while (live_guards > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

}  // namespace

ExitGuard::ExitGuard() {
  // Exit handlers run last to first, so OpenSSL has to register its own before we do.
  [[maybe_unused]] static const int registered = [] {
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, nullptr);
    return std::atexit(stop_guarded_work);
  }();
  // Counting comes before looking, so either the exit handler sees this guard, or this guard sees the exit.
  ++live_guards;
  if (!is_exiting) return;
  --live_guards;
  check();
}

ExitGuard::~ExitGuard() { --live_guards; }

void ExitGuard::check() {
  if (is_exiting) throw Error(Errc::no_credentials, "the process is exiting");
}

void pause_for(Duration duration) {
  for (; duration > 0s; duration -= ExitGuard::check_interval) {
    ExitGuard::check();
    std::this_thread::sleep_for(ExitGuard::check_interval);
  }
}

}  // namespace tailrace::aws
