// What a record changes in a row that it is merged into.
//
// Testing only the row's newest record would lose data. Say that one shard brings an order's address and another its
// later status, and the status is written first. The address is then older than the row, and yet nothing else has set
// it. So each attribute goes by the record that last set or cleared it.
//
// That is the newest record, which `_kinesis` describes, for every attribute that the row has and that is not listed in
// `_kinesis.earlier`. So a row whose records all have the same fields needs no list. Each entry of the list is a
// compact stamp, less the members that the newest record's has too, and `n`, the names of its attributes. This is a
// stored format.
#pragma once

#include "tables/sinks/dynamodb/record_item.hpp"
#include "tables/sinks/dynamodb/record_order.hpp"

namespace tailrace::sinks {

/// A row as it was read. Both are empty if there is none.
struct StoredRow {
  Item head;
  /// Its attributes that are not in the head.
  items::Names moved{};
};

struct MergePlan {
  /// The key, and the attributes to set.
  Item item;
  items::Names removed;
  /// Holds unless a sink has written the row since it was read.
  ItemCondition is_unchanged;
};

/// Nothing if newer records have left nothing for this one to change, as in a replay.
std::optional<MergePlan> plan_merge(const ItemMapping& mapping, RecordItem record, const RecordStamp& stamp,
                                    const StoredRow& stored, WallTime now);

/// The head's `_kinesis`, changed so that the condition of every plan that was made from it fails.
Item with_next_revision(const Item& head);

/// Equal for two records only if the later one replaces all that the earlier one would change.
std::string merge_coverage(const RecordItem& record);

}  // namespace tailrace::sinks
