#include "aws/credentials/shared_fetch.hpp"

#include <map>
#include <memory>
#include <mutex>

#include "aws/credentials/exit_guard.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

struct Fetch {
  /// Held while the fetch runs. It guards the two outcomes.
  std::mutex running;
  std::optional<Credentials> credentials;
  std::optional<Error> failure;
  /// Guarded by the mutex of `Fetches`.
  Instant shared_until = Instant::max();
};

/// This is state for the whole process because its clients are made apart, each from options of its own.
class Fetches {
 public:
  std::shared_ptr<Fetch> find_or_add(const std::vector<std::string>& inputs) {
    const std::scoped_lock lock(mutex_);
    const Instant now = std::chrono::steady_clock::now();
    std::erase_if(by_inputs_, [now](const auto& entry) { return entry.second->shared_until <= now; });
    std::shared_ptr<Fetch>& fetch = by_inputs_[inputs];
    if (!fetch) fetch = std::make_shared<Fetch>();
    return fetch;
  }

  void share_for(Fetch& fetch, Duration duration) {
    const std::scoped_lock lock(mutex_);
    fetch.shared_until = std::chrono::steady_clock::now() + duration;
  }

 private:
  std::mutex mutex_;
  std::map<std::vector<std::string>, std::shared_ptr<Fetch>> by_inputs_;
};

}  // namespace

Credentials shared_fetch(const std::vector<std::string>& inputs, const CredentialSource& fetch) {
  const ExitGuard guard;
  // Never destroyed, because a source may still be at work while the process exits.
  static auto* const fetches = new Fetches();
  const std::shared_ptr<Fetch> shared = fetches->find_or_add(inputs);
  const std::scoped_lock lock(shared->running);
  if (!shared->credentials && !shared->failure) {
    try {
      shared->credentials = fetch();
    } catch (const Error& error) {
      shared->failure = error;
    }
    fetches->share_for(*shared, shared->credentials ? fetch_shared_for : 0s);
  }
  if (shared->credentials) return *shared->credentials;
  throw Error(*shared->failure);
}

}  // namespace tailrace::aws
