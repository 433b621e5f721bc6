// Where a record came from, as items, rows and dead letters store it.
#pragma once

#include "source/lines/record_line.hpp"
#include "tables/sinks/destination.hpp"
#include "tailrace/item.hpp"

namespace tailrace::sinks {

using source::position_text;
using source::stream_identity;

/// A record that was submitted without an arrival time has the time of that call.
int64_t arrival_millis(const RecordGroup& group, const Record& record);

/// The members that `consume --format json` prints, but for the data.
Item origin_of(const RecordGroup& group, const Record& record);

}  // namespace tailrace::sinks
