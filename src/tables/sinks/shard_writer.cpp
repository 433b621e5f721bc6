#include "tables/sinks/shard_writer.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::sinks {

Task<> ShardWriter::process(Batch batch) {
  if (batch.empty()) co_return;
  const std::shared_ptr<RecordGroup> group = group_of(batch);
  const std::string shard = shard_name(batch.shard());
  std::map<std::string, Position>& failures = pipeline_.failed_through_;
  const bool has_failed = failures.contains(shard) && batch.front().position() <= failures.at(shard);
  if (has_failed || detail::Delivery::of(batch).link->run_has_set_end) {
    co_await pipeline_.write(group);
    if (has_failed && batch.back().position() >= failures[shard]) failures.erase(shard);
    co_return;
  }
  co_await pipeline_.enqueue(group);
  if (group->outcome) co_return;
  deferred_.insert(group);
  group->on_outcome = [this, group, shard, ack = batch.defer()](const Result<>& outcome) mutable {
    deferred_.erase(group);
    if (outcome) return ack.acknowledge();
    if (outcome.error().code() != Errc::lease_lost) {
      pipeline_.log_.error("{}", outcome.error().what());
      Position& through = pipeline_.failed_through_[shard];
      through = std::max(through, group->records.back().position());
    }
    withdraw_all();
  };
}

void ShardWriter::withdraw_all() {
  for (const std::shared_ptr<RecordGroup>& group : std::exchange(deferred_, {})) pipeline_.withdraw(*group);
}

void ShardWriter::abandon() {
  if (deferred_.empty()) return;
  pipeline_.log_.warning("the stop came before {} batches of {} were stored, so they will be read again",
                         deferred_.size(), (*deferred_.begin())->shard.shard_id);
  withdraw_all();
}

}  // namespace tailrace::sinks
