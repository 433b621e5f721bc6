// What the collector leaves although no head in the table refers to it.
#pragma once

#include "tables/items/holds.hpp"
#include "tables/items/parts.hpp"
#include "tables/items/pieces.hpp"

namespace tailrace::items {

/// Why a chunk or a claim is not this region's to collect, if it is not. A head is committed in the region of its
/// chunks. Any other region can get the chunks long before it, and what is deleted there is deleted everywhere.
std::optional<SparedParts> foreign_origin(const Item& row, std::string_view id, const TableShape& shape,
                                          std::string_view region);

/// Keeps the objects that a hold covers, and counts them for each hold.
std::vector<SparedParts> keep_held_objects(Pieces<std::string>& objects, const std::vector<Hold>& holds);

/// Spares the objects that another table refers to. Each is looked for twice: before it is marked, so that its wait
/// begins only once no table refers to it, and before it is removed, for a table that has been restored meanwhile.
Task<std::vector<SparedParts>> spare_copied_objects(Pieces<std::string>& objects, MeteredTable& table, Parts& parts,
                                                    const TableShape& shape, double read_units_per_second);

}  // namespace tailrace::items
