// What can bring back a head that the table no longer has: point-in-time recovery, backups and change streams.
#pragma once

#include "tables/items/metered_table.hpp"

namespace tailrace::items {

/// A stretch of the table's past that can still be read, and so needs every object that was in use during it.
struct Hold {
  SpareReason reason;
  std::string detail;
  WallTime from = WallTime::min();
  WallTime until = WallTime::max();
  /// AWS did not say, so it covers all time.
  bool unknown = false;

  bool covers(WallTime written, WallTime unused_since) const { return written <= until && unused_since >= from; }
};

/// Asks in every region that the table is in. A call that fails gives an unknown hold. Windows count back from `now`.
Task<std::vector<Hold>> find_holds(Runtime& runtime, aws::Access access, std::string table, TableShape shape,
                                   WallTime now, std::vector<SpareReason> ignored);

}  // namespace tailrace::items
