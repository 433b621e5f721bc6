#include "batch.hpp"

#include "channel.hpp"
#include "module.hpp"
#include "record.hpp"

namespace tailrace::python {
namespace {

/// Python has copies of the records. Keeping the batch too makes deferred work count against the memory budget, so
/// that a slow application slows the reading.
struct DeferredBatch {
  Batch batch;
  Ack ack;
};

std::optional<std::string_view> name_of(PulledBatch::Ending ending) {
  if (ending == PulledBatch::Ending::none) return std::nullopt;
  return ending == PulledBatch::Ending::shard_ended ? "shard_ended" : "shutdown_requested";
}

Object fields_of(const Batch& batch, const Object& handle, PulledBatch::Ending ending) {
  return tuple_of(handle, list_of(batch, record_object), shard_object(batch.shard()), batch.behind_latest(),
                  name_of(ending), checkpointer_handle(batch.checkpointer()));
}

template <class AnyBatch>
Object defer(const Handle<AnyBatch>& batch) {
  return handle_of(std::make_shared<DeferredBatch>(*batch, batch->defer()));
}

void pulled_acknowledge(const Handle<PulledBatch>& batch) { batch->acknowledge(); }

void pulled_fail(const Handle<PulledBatch>& batch, std::string reason) { batch->fail(std::move(reason)); }

void deferred_acknowledge(const Handle<DeferredBatch>& deferred) { deferred->ack.acknowledge(); }

Object checkpoint(const Handle<Checkpointer>& checkpointer, const std::optional<Position>& position) {
  return start_job([=] {
    position ? checkpointer->checkpoint(*position) : checkpointer->checkpoint();
    return nothing();
  });
}

Object prepare(const Handle<Checkpointer>& checkpointer, const Position& position, const std::string& state) {
  return start_job([=] {
    checkpointer->prepare({position, state});
    return nothing();
  });
}

bool is_before(const Position& first, const Position& second) { return first < second; }

}  // namespace

Object shard_object(const ShardInfo& shard) {
  return make("Shard", {{"stream", shard.stream},
                        {"shard_id", shard.shard_id},
                        {"checkpoint", shard.checkpoint},
                        {"prepared", shard.prepared},
                        {"stream_id", shard.stream_id}});
}

Object checkpointer_handle(Checkpointer checkpointer) {
  return handle_of(std::make_shared<Checkpointer>(std::move(checkpointer)));
}

Object batch_fields(const Batch& batch) {
  return fields_of(batch, handle_of(std::make_shared<Batch>(batch)), PulledBatch::Ending::none);
}

Object batch_fields(PulledBatch batch) {
  const auto pulled = std::make_shared<PulledBatch>(std::move(batch));
  return fields_of(*pulled, handle_of(pulled), pulled->ending());
}

void define_batches(Module& module) {
  module.define<defer<Batch>>("handled_defer");
  module.define<defer<PulledBatch>>("pulled_defer");
  module.define<pulled_acknowledge>("pulled_acknowledge");
  module.define<pulled_fail>("pulled_fail");
  module.define<deferred_acknowledge>("deferred_acknowledge");
  module.define<checkpoint>("checkpoint");
  module.define<prepare>("prepare");
  module.define<is_before>("is_before");
}

}  // namespace tailrace::python
