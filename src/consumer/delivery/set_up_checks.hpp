// Skipping and dead letters are for a few bad records. Under a wrong set-up, such as a misspelt key, they would throw
// the whole stream away and report success. So Progress holds back the checkpoint while that is in question, and these
// checks end the run, with those records still to be read, once the answer is clear. They throw to end it.
#pragma once

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

/// How long the other shards are given to show that the set-up works, before one shard's failures end the run.
inline constexpr Duration time_for_other_shards = 3s;

/// Ends the run if the stream's balance stays overdrawn by this many failures while this shard holds a batch back.
Task<> stop_if_overdrawn_by(HandlerSession& session, int64_t failures);
/// At the shard's end, where no further record can clear the batches that are held back.
Task<> settle_held_batches(HandlerSession& session);
/// After the handler's last call. A run that has come to its set end must not report success for batches that are still
/// held back, however few their records were. Any other run says that they will be read again.
void report_held_batches(const HandlerSession& session, bool at_set_end);

}  // namespace tailrace::consumer
