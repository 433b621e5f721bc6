#include "consumer/multilang/supervisor.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::multilang {
namespace {

/// From closing a child's stdin until it is sent SIGTERM.
constexpr Duration exit_patience = 5s;
constexpr Duration finish_limit = 8s;
constexpr Duration longest_pause = 30s;

Task<std::string_view> refuse_without_lease(CheckpointRequest /*request*/, bool /*early*/) {
  co_return checkpoint_error::wrong_moment;
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, ChildOptions options, const Settings& settings,
                       std::function<void(Error)> give_up)
    : options_(std::move(options)),
      settings_(settings),
      log_(log_to_stderr(settings.log_format), settings.log_level),
      give_up_(std::move(give_up)),
      reaper_(loop),
      relay_(loop),
      farewells_(loop) {}

std::unique_ptr<Child> Supervisor::start() {
  try {
    return std::make_unique<Child>(reaper_, relay_, options_);
  } catch (const Error& error) {
    give_up_(Error(Errc::handler_failed, error.cause(), error.remedy()));
    return nullptr;
  }
}

Duration Supervisor::note_failure(const std::string& shard_id, std::string_view what, bool made_progress) {
  int64_t& count = failures_[shard_id];
  count = made_progress ? 1 : count + 1;
  log_.error("the processor of {} {}; what it had not checkpointed will be delivered again", shard_id, what);
  if (count == settings_.max_handler_attempts) {
    give_up_(Error(Errc::handler_failed,
                   fmt::format("the processor of {} failed {} times in a row, and last {}", shard_id, count, what),
                   "see its output above, or raise maxHandlerAttempts"));
  }
  const Duration pause = std::min(settings_.handler_backoff * (1 << std::min<int64_t>(count - 1, 15)), longest_pause);
  return std::max(pause, settings_.handler_backoff);
}

void Supervisor::dismiss(std::unique_ptr<Child> child, std::string shard_id, Farewell farewell) {
  farewells_.spawn(see_out(std::move(child), std::move(shard_id), farewell));
}

Task<> Supervisor::tell_lease_lost(Child& child, const std::string& shard_id, bool& answered) {
  Result<> result = co_await attempt(child.send(bare_line(action::lease_lost)));
  if (result) result = co_await attempt(child.await_status(action::lease_lost, refuse_without_lease));
  if (!result) log_.warning("the processor of {} {} during leaseLost", shard_id, result.error().cause());
  answered = result.has_value();
}

Task<> Supervisor::see_out(std::unique_ptr<Child> child, std::string shard_id, Farewell farewell) {
  bool responsive = farewell == Farewell::at_end_of_input;
  if (farewell == Farewell::after_lease_lost) {
    co_await race(runtime(), tell_lease_lost(*child, shard_id, responsive),
                  runtime().sleep(std::max(grace(), exit_patience)));
  }
  if (!co_await child->end(responsive ? exit_patience : Duration{}))
    log_.warning("the processor of {} did not end by itself, so it was terminated", shard_id);
}

Task<> Supervisor::finish() {
  co_await race(runtime(), farewells_.join(), runtime().sleep(finish_limit));
  if (farewells_.size() > 0) log_.warning("killing {} processors that have not ended", farewells_.size());
  farewells_.cancel();
}

}  // namespace tailrace::multilang
