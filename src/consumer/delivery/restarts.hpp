#pragma once

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

/// For a handler that has asked to start over. Returns the pause before its successor, or throws to end the run.
///
/// One bad record must not end a worker, or it would go on to end each worker that gets its shard. But a program that
/// fails on every shard is broken, and whoever deployed it should see it exit.
Duration plan_restart(const HandlerSession& session, const HeldShards& shards);

}  // namespace tailrace::consumer
