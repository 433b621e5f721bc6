#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string_view>

#include "aws/access.hpp"
#include "base/logger.hpp"
#include "base/runtime/backoff.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::aws {

/// One client's credentials. They are refreshed in the background, well before they expire, because a source can take
/// longer to answer than a lease lasts. A call waits for the source only when it has no usable keys.
///
/// Calls share one refresh. It is a task of its own, and not a turn at a Semaphore, because it must go on when the call
/// that began it reaches its deadline or is cancelled, and all who wait must get its failure and not each try again.
class CredentialCache {
 public:
  /// `service_time` is what expiry is judged by, since the local clock can be wrong.
  CredentialCache(Runtime& runtime, CredentialSource source, std::string_view service_name, Logger log,
                  std::function<WallTime()> service_time);

  /// Throws the source's error if it has never given any. Keys that seem to have expired are still returned once
  /// `deadline` has passed or the source has failed, since only the service can say for certain.
  Task<Credentials> get(Instant deadline);
  /// For when a service has refused these keys. Waits until the deadline for the source to be asked again.
  Task<> replace(std::string refused_access_key, Instant deadline);

 private:
  void start_refresh();
  Task<> refresh();
  void keep(Credentials fresh);
  void report_failure(std::string_view reason);
  void schedule_refresh(Duration delay);
  /// Refreshes ahead of the schedule, unless that was done a moment ago, and waits for it.
  Task<> refresh_early(Instant deadline);

  Runtime& runtime_;
  CredentialSource source_;
  std::string_view service_name_;
  Logger log_;
  std::function<WallTime()> service_time_;

  std::optional<Credentials> credentials_;
  /// From the latest refresh, if it failed.
  std::exception_ptr failure_;
  Instant report_failure_at_ = Instant::min();
  bool refreshing_ = false;
  /// The timer refreshes only if this is set, so that an idle client stops calling a source that may prompt its user.
  bool used_since_refresh_ = false;
  Instant refresh_at_{};
  Instant early_refresh_at_ = Instant::min();
  Backoff early_refresh_backoff_{1s, 4s};

  Signal refreshed_;
  CancelHandle timer_;
  TaskGroup background_;
};

}  // namespace tailrace::aws
