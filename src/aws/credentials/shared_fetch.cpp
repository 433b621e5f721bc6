#include "aws/credentials/shared_fetch.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "aws/credentials/exit_guard.hpp"
#include "base/runtime/task.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

/// Long enough for the clients that start together, and short enough for a refused key to be replaced in seconds.
constexpr Duration fetch_shared_for = 3s;

struct Fetch {
  /// Held while the fetch runs. It guards the outcome.
  std::mutex running;
  std::optional<Result<Credentials>> outcome;
  std::atomic<Instant> shared_until = Instant::max();
};

/// This is state for the whole process because its clients are made apart, each from options of its own.
std::shared_ptr<Fetch> find_or_add_fetch(const std::vector<std::string>& inputs) {
  static constinit std::mutex mutex;
  // Never destroyed, because a source may still be at work while the process exits.
  static auto& fetches = *new std::map<std::vector<std::string>, std::shared_ptr<Fetch>>();
  const std::scoped_lock lock(mutex);
  const Instant now = std::chrono::steady_clock::now();
  std::erase_if(fetches, [now](const auto& entry) { return entry.second->shared_until.load() <= now; });
  return fetches.try_emplace(inputs, std::make_shared<Fetch>()).first->second;
}

}  // namespace

Credentials shared_fetch(const std::vector<std::string>& inputs, const CredentialSource& fetch) {
  const ExitGuard guard;
  const std::shared_ptr<Fetch> shared = find_or_add_fetch(inputs);
  const std::scoped_lock lock(shared->running);
  std::optional<Result<Credentials>>& outcome = shared->outcome;
  if (!outcome) {
    try {
      outcome = fetch();
    } catch (const Error& error) {
      outcome = std::unexpected(error);
    }
    shared->shared_until = std::chrono::steady_clock::now() + (outcome->has_value() ? fetch_shared_for : 0s);
  }
  if (!outcome->has_value()) throw Error(outcome->error());
  return outcome->value();
}

}  // namespace tailrace::aws
