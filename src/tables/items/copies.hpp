// A table that was copied or restored from ours has our heads, and with them the names of our objects.
#pragma once

#include "tables/items/parts.hpp"

namespace tailrace::items {

/// Which of the objects, given by their parts' ids, another table in the account and region refers to: that table's
/// name, by part. Nothing records where a table was copied to, so this looks up each object's item in every table
/// with the same keys. Throws if any of that fails.
Task<std::map<std::string, std::string>> find_in_copies(MeteredTable& table, Parts& parts, const TableShape& shape,
                                                        std::map<std::string, std::string> objects,
                                                        double read_units_per_second);

}  // namespace tailrace::items
