#pragma once

#include "object.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::python {

/// A `tailrace.Snapshot`.
Object snapshot_object(const Snapshot& snapshot);

}  // namespace tailrace::python
