#include "aws/credentials/exit_guard.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

#include <openssl/crypto.h>

#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr Duration longest_wait_at_exit = 500ms;

struct GuardedWork {
  std::atomic<int> count = 0;
  std::atomic<bool> exiting = false;
};

GuardedWork& guarded_work() {
  static constinit GuardedWork work;
  return work;
}

void stop_guarded_work() {
  guarded_work().exiting = true;
  const Instant deadline = std::chrono::steady_clock::now() + longest_wait_at_exit;
  while (guarded_work().count > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

}  // namespace

ExitGuard::ExitGuard() {
  // Exit handlers run last to first, so OpenSSL has to register its own before we do.
  [[maybe_unused]] static const int registered = [] {
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, nullptr);
    return std::atexit(stop_guarded_work);
  }();
  ++guarded_work().count;
  if (!guarded_work().exiting) return;
  --guarded_work().count;
  check();
}

ExitGuard::~ExitGuard() { --guarded_work().count; }

void ExitGuard::check() {
  if (guarded_work().exiting) throw Error(Errc::no_credentials, "the process is exiting");
}

}  // namespace tailrace::aws
