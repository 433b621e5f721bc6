#pragma once

#include "object.hpp"
#include "tailrace/producer_snapshot.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::python {

/// A `tailrace.Snapshot`.
Object snapshot_object(const Snapshot& snapshot);
/// A `tailrace.ProducerSnapshot`.
Object snapshot_object(const ProducerSnapshot& snapshot);

}  // namespace tailrace::python
