// The tables that the terminal summary and the page share. Their text is not escaped.
#pragma once

#include <string>
#include <vector>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

struct Grid {
  using Cells = std::vector<std::string>;

  Cells headings;
  std::vector<Cells> rows;  ///< The first cell of each is its name, and the others are figures.
};

Grid size_grid(const Report& report);
Grid contents_grid(const Contents& contents);
Grid large_item_grid(const Report& report);
Grid cost_grid(const Report& report);
Grid partition_grid(const Report& report, const Distribution& distribution);
Grid capacity_grid(const Distribution& distribution);
Grid candidate_grid(const Report& report, const Distribution& distribution);

}  // namespace tailrace::keys
