#include "consumer/multilang/supervisor.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::multilang {
namespace {

/// From closing a child's stdin until it is sent SIGTERM.
constexpr Duration exit_patience = 5s;
constexpr Duration finish_limit = 8s;

}  // namespace

std::unique_ptr<Child> Supervisor::start_child() {
  try {
    return std::make_unique<Child>(reaper_, options_, run_ended_.get_token());
  } catch (const Error& error) {
    run_.fail(Error(Errc::handler_failed, error.cause(), error.remedy()));
    return nullptr;
  }
}

Task<> Supervisor::run_shutdown(std::unique_ptr<Child> child, std::string shard_id, Shutdown how) {
  // Only a child that is still answering is given time to exit by itself.
  Duration patience = how == Shutdown::close_stdin ? exit_patience : Duration{};
  const auto send_lease_lost = [&]() -> Task<> {
    const BareAction last = lease_lost_in(options_.protocol);
    Result<> result = co_await attempt(child->send(last.line));
    if (result) result = co_await attempt(child->await_status(last.name));
    if (result) patience = exit_patience;
    if (!result) log().warning("the processor of {} {} during {}", shard_id, result.error().cause(), last.name);
  };
  if (how == Shutdown::send_lease_lost)
    co_await race(runtime(), send_lease_lost(), runtime().sleep(std::max(grace(), exit_patience)));
  if (co_await child->shut_down(patience) == Child::Exit::forced)
    log().warning("the processor of {} did not end by itself, so it was terminated", shard_id);
}

Task<> Supervisor::finish() {
  co_await race(runtime(), shutdowns_.join(), runtime().sleep(finish_limit));
  if (shutdowns_.size() > 0) log().warning("killing {} processors that have not ended", shutdowns_.size());
  shutdowns_.cancel();
}

}  // namespace tailrace::multilang
