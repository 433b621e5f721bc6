#include "consumer/delivery/restarts.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

constexpr Duration longest_restart_pause = 30s;

bool is_setting_aside(const HeldShard& shard) { return shard.failures.sets_aside() && !shard.failing_record(); }

}  // namespace

Duration plan_restart(const HandlerSession& session, const HeldShards& shards) {
  const Settings& settings = session.context.settings;
  const Instant now = session.context.runtime.now();
  const auto count_of = [now](const HeldShard& each) {
    return each.restarts.in_a_row(now, each.tenure.lease().checkpoint);
  };
  // Records that are set aside have a limit of their own: see set_up_checks.hpp.
  const auto has_used_up_attempts = [&](const HeldShard* each) {
    return settings.max_handler_attempts != 0 && count_of(*each) >= settings.max_handler_attempts &&
           !(each->restarts.at_records() && is_setting_aside(*each));
  };

  HeldShard& shard = session.shard;
  const std::optional<HandlerSession::FailedCall>& call = session.failed_call();
  const Position& checkpoint = shard.tenure.lease().checkpoint;
  const bool in_batch = call && call->name == "process";
  // As when a child dies of work that it had put off.
  const bool is_late = !in_batch && session.progress.finished() > checkpoint;
  const bool at_records = in_batch || is_late;
  shard.restarts.note(call ? call->began : now, now, checkpoint, at_records);
  if (is_late) {
    shard.failures.note_late_failure(session.progress.finished(), checkpoint);
    session.report_failing_record();
  }
  if (has_used_up_attempts(&shard)) {
    const std::string cause = fmt::format("the processor of {} failed {} times in a row, and last {}", shard.key(),
                                          count_of(shard), session.progress.starting_over().value());
    const bool is_hopeless = !in_batch || !shard.failures.has_suspects() || shard.failing_record();
    // A run that is to end by itself has nobody watching who could skip the record.
    if (settings.on_handler_failure == FailureAction::stop || (session.stop.has_set_end() && is_hopeless))
      throw Error(Errc::handler_failed, cause, "see its output above, or raise maxHandlerAttempts");
    // With one shard, a failure at its records says nothing about the program.
    if (std::ranges::all_of(shards, has_used_up_attempts) && (shards.size() > 1 || !at_records))
      throw Error(Errc::handler_failed, cause, "it fails on every shard of this worker, so see its output above");
  }
  if (in_batch && shard.failures.is_closing_in()) return settings.handler_backoff;
  const int64_t failures = in_batch && is_setting_aside(shard) ? shard.failures.attempts() : count_of(shard);
  const Duration doubled = settings.handler_backoff * (1 << std::clamp<int64_t>(failures - 1, 0, 15));
  return std::max(std::min(doubled, longest_restart_pause), settings.handler_backoff);
}

}  // namespace tailrace::consumer
