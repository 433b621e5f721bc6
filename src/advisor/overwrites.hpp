#pragma once

#include "advisor/traffic.hpp"

namespace tailrace::keys {

/// DynamoDB charges a write by the larger of the old item and the new. An index is charged nothing if its entry stays
/// as it is, and twice if the entry moves to another key. This changes the requests to match, wherever the traffic
/// shows the old item: as an earlier write with the same primary key, or as a change record's old image.
///
/// The requests must still be in the order in which they were added. Afterwards they are in none.
void charge_overwrites(Traffic& traffic);

}  // namespace tailrace::keys
