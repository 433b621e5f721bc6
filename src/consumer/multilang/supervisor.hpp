#pragma once

#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "consumer/multilang/child.hpp"

namespace tailrace::multilang {

/// What outlasts a shard's handler: the children that are on their way out, and the count of those that failed.
class Supervisor {
 public:
  enum class Farewell {
    after_lease_lost,
    /// It has finished its shard, or has been killed.
    at_end_of_input,
    /// It is in the middle of an action.
    by_signal,
  };

  /// `give_up` must stop the worker, and have it throw the error.
  Supervisor(EventLoop& loop, ChildOptions options, const Settings& settings, std::function<void(Error)> give_up);

  Runtime& runtime() const { return reaper_.loop(); }
  const Logger& log() const { return log_; }
  const ChildOptions& options() const { return options_; }
  Duration grace() const { return settings_.shutdown_grace; }

  /// If it cannot be started, gives up and returns null.
  std::unique_ptr<Child> start();
  /// Returns the pause before the shard's next child, and gives up if too many in a row have got nowhere.
  Duration note_failure(const std::string& shard_id, std::string_view what, bool made_progress);
  /// Sees the child out in the background, so that its lease need not wait for that.
  void dismiss(std::unique_ptr<Child> child, std::string shard_id, Farewell farewell);
  void forget(const std::string& shard_id) { failures_.erase(shard_id); }

  /// Waits a few seconds at most for the dismissed children, and kills those that are left.
  Task<> finish();

 private:
  Task<> see_out(std::unique_ptr<Child> child, std::string shard_id, Farewell farewell);
  Task<> tell_lease_lost(Child& child, const std::string& shard_id, bool& answered);

  ChildOptions options_;
  const Settings& settings_;
  Logger log_;
  std::function<void(Error)> give_up_;
  Reaper reaper_;
  Relay relay_;
  std::map<std::string, int64_t> failures_;
  TaskGroup farewells_;
};

}  // namespace tailrace::multilang
