#pragma once

#include "object.hpp"
#include "tailrace/pull.hpp"

namespace tailrace::python {

Object shard_object(const ShardInfo& shard);
Object checkpointer_handle(Checkpointer checkpointer);

/// The arguments of `tailrace.Batch`, for one that was given to a handler and for one that was pulled.
Object batch_fields(const Batch& batch);
Object batch_fields(PulledBatch batch);

}  // namespace tailrace::python
