#include "consumer/background_run.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/logger.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::consumer {
namespace {

using std::chrono::steady_clock;

constexpr Duration stop_check_interval = 100ms;
/// How long the lease table may keep a stop waiting, and how long the control thread may be blocked.
constexpr Duration longest_stall = 4s;
constexpr Duration start_up_patience = 500ms;
/// A longer gap between two checks means that the whole process was suspended, which is held against nobody.
constexpr Duration longest_counted_gap = 1s;

Error stopped_unfinished(std::string_view why) {
  return {Errc::unavailable,
          fmt::format("stopped before the work in hand was finished, because {}; it will be delivered again", why)};
}

/// Throws if the lease table, or a blocking call, has kept the stop waiting for too long.
void throw_if_stalled(EventLoop& loop, Instant requested, Duration patience) {
  const UnansweredCalls& calls = loop.unanswered_calls_to(std::string(aws::dynamodb.signing_name));
  // A table that has answered since the request is given longer.
  const Duration limit = calls.answered_at() > requested ? patience + longest_stall : std::max(patience, longest_stall);
  const auto has_stalled = [&](const UnansweredCalls& unanswered) {
    return unanswered.since() && loop.now() - std::max({*unanswered.since(), calls.answered_at(), requested}) >= limit;
  };
  if (has_stalled(calls))
    throw stopped_unfinished(fmt::format("DynamoDB has not answered for {:.0f} s", to_seconds(limit)));
  // Without credentials, no call is even made.
  if (has_stalled(loop.unanswered_blocking_io()))
    throw stopped_unfinished(
        fmt::format("the credentials or a file have kept it waiting for {:.0f} s", to_seconds(limit)));
}

}  // namespace

/// What the control thread shares with those who wait for it.
class BackgroundRun::Status {
 public:
  enum class Stage { consuming, joining_handlers, done };

  /// The whole life of the control thread.
  void execute(Run& run) {
    std::exception_ptr thrown;
    try {
      run.loop().run(race(run.loop(), run.consume(), oversee_stop(run)));
    } catch (...) {
      thrown = std::current_exception();
    }
    enter(Stage::joining_handlers, std::move(thrown));
    run.close();
    enter(Stage::done);
  }

  /// Returns with the lock held.
  std::unique_lock<std::mutex> wait(const Run& run, Instant deadline) {
    std::unique_lock lock(mutex);
    if (steady_clock::now() < deadline)
      changed_.wait_until(lock, run.stop_token(), deadline, [this] { return stage != Stage::consuming; });
    while (!is_over() && (stage != Stage::consuming || run.stop_token().stop_requested())) {
      give_up_if_overdue(run.stop_limit());
      if (is_over() || steady_clock::now() >= deadline) break;
      changed_.wait_until(lock, std::min(deadline, steady_clock::now() + stop_check_interval));
    }
    return lock;
  }

  bool is_over() const { return stage == Stage::done || is_given_up_; }

  std::mutex mutex;
  Stage stage = Stage::consuming;
  std::exception_ptr failure;
  bool is_reported = false;

 private:
  void enter(Stage next, std::exception_ptr thrown = nullptr) {
    const std::scoped_lock lock(mutex);
    stage = next;
    blocked_ = {};
    if (!failure) failure = std::move(thrown);
    changed_.notify_all();
  }

  /// Ends only if the run is to be cancelled.
  Task<> oversee_stop(Run& run) {
    co_await run.until_stop_requested();
    EventLoop& loop = run.loop();
    for (const Instant requested = loop.now();;) {
      co_await loop.sleep(stop_check_interval);
      {
        const std::scoped_lock lock(mutex);
        if (is_given_up_) co_return;
        blocked_ = {};
      }
      // A worker that has not joined its fleet holds nothing.
      const bool has_joined = run.config().published->read(loop.now()).phase != Snapshot::Phase::starting;
      if (!has_joined && loop.now() - requested >= start_up_patience) co_return;
      throw_if_stalled(loop, requested, run.stop_patience());
    }
  }

  void give_up_if_overdue(Duration limit) {
    const Instant now = steady_clock::now();
    const Duration gap = std::min<Duration>(now - std::exchange(checked_at_, now).value_or(now), longest_counted_gap);
    waited_ += gap;
    blocked_ += gap;
    if (blocked_ < longest_stall && waited_ < limit) return;

    std::string_view why = "shutdownGraceMillis has run out";
    if (blocked_ >= longest_stall) why = "a write to stdout, stderr or a disk is blocked";
    if (stage == Stage::joining_handlers) why = "a handler has not returned";
    if (!failure) failure = std::make_exception_ptr(stopped_unfinished(why));
    is_given_up_ = true;
  }

  std::condition_variable_any changed_;
  bool is_given_up_ = false;
  /// How long the stop has been waited for, and how long since the control thread last showed that it is not blocked.
  Duration waited_{};
  Duration blocked_{};
  std::optional<Instant> checked_at_;
};

BackgroundRun::BackgroundRun(std::shared_ptr<Run> run, const std::stop_token& stop)
    : run_(std::move(run)),
      status_(std::make_shared<Status>()),
      on_stop_(stop, [this] { run_->request_stop(); }),
      work_(thread_.start(run_->mailbox(), [owned = run_, status = status_] { status->execute(*owned); }, [] {})) {}

bool BackgroundRun::has_ended_by(Instant deadline) {
  const std::unique_lock lock = status_->wait(*run_, deadline);
  if (!status_->is_over()) return false;
  status_->is_reported = true;
  if (status_->failure) std::rethrow_exception(status_->failure);
  return true;
}

void BackgroundRun::stop_quietly() {
  run_->request_stop();
  std::unique_lock lock = status_->wait(*run_, Instant::max());
  // If the control thread is still at work, it may be the log that blocks it.
  const bool can_log = status_->stage != Status::Stage::consuming;
  const std::exception_ptr failure = status_->failure;
  if (std::exchange(status_->is_reported, true) || !failure || !can_log) return;
  lock.unlock();
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    Logger(run_->config().log).error("{}", error.what());
  }
}

bool BackgroundRun::is_running() const {
  const std::scoped_lock lock(status_->mutex);
  return status_->stage != Status::Stage::done;
}

bool BackgroundRun::is_joined() const {
  const std::scoped_lock lock(status_->mutex);
  return status_->stage == Status::Stage::done && status_->is_reported;
}

Instant deadline_after(std::chrono::milliseconds timeout) {
  if (timeout >= std::chrono::years(100)) return Instant::max();
  return steady_clock::now() + std::max(timeout, 0ms);
}

}  // namespace tailrace::consumer
