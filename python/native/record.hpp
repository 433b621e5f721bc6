#pragma once

#include "object.hpp"
#include "tailrace/record.hpp"

namespace tailrace::python {

/// A `tailrace.Record`. It is a copy, so Python may keep it without holding on to the memory budget.
Object record_object(const Record& record);

}  // namespace tailrace::python
