#include "consumer/monitoring/held_shard.hpp"

namespace tailrace::consumer {

HeldShard::HeldShard(const Context& context, fleet::Tenure& held)
    : tenure(held),
      stream(context.streams.at(held.lease().stream_id())),
      metrics(context.metrics, held.lease()),
      lag(context),
      stalls(context, stream.idle_time()),
      reporter(context, key()),
      reader{Signal(context.runtime)},
      failures(context.settings, held.lease().failing_record()) {
  held.note_failing(failing_record());
}

ShardSnapshot::State HeldShard::state() const {
  using enum ShardSnapshot::State;
  if (stalls.is_handler_stuck()) return stuck;
  if (tenure.state() != fleet::Tenure::State::held) return leaving;
  return reader.paused ? paused : stalls.reader_state();
}

ScopeGuard HeldShards::add(HeldShard& shard) {
  apply_pauses(shard);
  shard.tenure.on_new_orders = [this, &shard] { apply_pauses(shard); };
  return ScopeGuard([this, &shard, entry = shards_.insert(shards_.end(), &shard)] {
    shard.tenure.on_new_orders = nullptr;
    shard.update_tenure();
    shards_.erase(entry);
  });
}

void HeldShards::set_pauses(Pauses pauses) {
  pauses_ = std::move(pauses);
  for (HeldShard* shard : shards_) apply_pauses(*shard);
}

void HeldShards::apply_pauses(HeldShard& shard) const {
  const fleet::Lease& lease = shard.tenure.lease();
  const bool paused = lease.orders.paused_at || pauses_.everything ||
                      pauses_.shards.contains({shard.stream.name(), lease.shard_id()}) ||
                      pauses_.shards.contains({lease.stream_id(), lease.shard_id()});
  if (std::exchange(shard.reader.paused, paused) == paused) return;
  log_.info("{} {}{}", paused ? "paused" : "resumed", lease.key,
            lease.orders.paused_at ? ", until an operator runs `tailrace resume`" : "");
  shard.update_tenure();
  shard.reader.flipped.notify();
  shard.tenure.changed().notify();
}

}  // namespace tailrace::consumer
