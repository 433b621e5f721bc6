#include "consumer/delivery/set_up_checks.hpp"

namespace tailrace::consumer {
namespace {

Error wrong_set_up(const HandlerSession& session) {
  return nearly_every_record_fails(session.shard.stream.name(), session.progress.example_failure().value());
}

}  // namespace

Task<> stop_if_overdrawn_by(HandlerSession& session, int64_t failures) {
  const Progress& progress = session.progress;
  const auto cleared = [&] { return !progress.holds_back() || !progress.balance().overdrawn_by(failures); };
  co_await session.wait_until(cleared, session.context.runtime.now() + time_for_other_shards);
  if (session.active() && !cleared()) throw wrong_set_up(session);
}

Task<> settle_held_batches(HandlerSession& session) {
  Progress& progress = session.progress;
  co_await stop_if_overdrawn_by(session, 0);
  const auto cleared = [&] { return !progress.holds_back() || !progress.set_up_doubt(); };
  co_await session.wait_until(cleared, session.context.runtime.now() + time_for_other_shards);
  if (const std::optional<Error> set_up_doubt = progress.set_up_doubt(); set_up_doubt && progress.holds_back()) {
    if (session.active()) throw Error(*set_up_doubt);
  } else if (!progress.balance().overdrawn()) {
    progress.release_held();
  }
}

void report_held_batches(const HandlerSession& session, bool at_set_end) {
  const Progress& progress = session.progress;
  if (!progress.holds_back()) return;
  if (at_set_end && progress.balance().overdrawn()) throw wrong_set_up(session);
  const Logger& log = session.context.log;
  if (const std::optional<Error> set_up_doubt = progress.set_up_doubt()) {
    if (at_set_end) throw Error(*set_up_doubt);
    return log.warning("the latest records of {} will be read again: {}", session.shard.key(), set_up_doubt->what());
  }
  log.warning("the records of {} that were last set aside will be read again, since too few others succeeded",
              session.shard.key());
}

}  // namespace tailrace::consumer
