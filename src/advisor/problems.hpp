#pragma once

#include <optional>
#include <string>

#include "advisor/store.hpp"

/// What fails a check besides a hot partition and a row that is over a quota.
namespace tailrace::keys {

/// Why the rows that were skipped leave the verdict open, if they do.
std::optional<std::string> doubt_from_skipped_rows(const Report& report);

/// Adds the capacity that the schema allows the layout, and whether the traffic needs more.
void compare_capacity(const Layout& layout, Distribution& distribution);

}  // namespace tailrace::keys
