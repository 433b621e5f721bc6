#pragma once

#include <string>
#include <vector>

#include "tailrace/keys_report.hpp"

/// The sentences and tables that the terminal summary and the page share. None of it is escaped.
namespace tailrace::keys {

/// A table of the report.
struct Grid {
  using Cells = std::vector<std::string>;

  Cells headings;
  std::vector<Cells> rows;  ///< The first cell of each is its name, and the others are figures.
};

/// The table's, its indexes' and a stream's shards', in the order in which they are shown.
std::vector<const Distribution*> distributions(const Report& report);

/// With thousands separated, and a decimal only for a small number that has one.
std::string figure(double number);
std::string whole_figure(uint64_t number);
/// As in `3 rows`.
std::string counted(uint64_t number, std::string_view noun);
/// As in `3.5 MB`, where a KB is 1,024 bytes.
std::string size_text(uint64_t bytes);
std::string percent(double share);
std::string time_text(Time time);
/// Shortened if it is long.
std::string key_label(const std::vector<std::string>& key);

std::string headline(const Report& report);
std::string describe_traffic(const Report& report);
std::string describe_violation(const Violation& violation);
std::string title(const Report& report, const Distribution& distribution);
/// As in `the index by-state`.
std::string name_in_sentence(const Report& report, const Distribution& distribution);
std::string describe_contents(const Contents& contents);
std::string describe_prices(const Report& report);
/// The code that people copy from a design, each after its caption.
std::vector<std::pair<std::string, std::string>> design_listings(const Report& report, const Design& design);
std::string describe_spread(const Distribution& distribution);
std::vector<std::string> describe_capacity(const Distribution& distribution);

Grid size_grid(const Report& report);
Grid contents_grid(const Contents& contents);
Grid large_item_grid(const Report& report);
Grid cost_grid(const Report& report);
Grid partition_grid(const Report& report, const Distribution& distribution);
Grid capacity_grid(const Distribution& distribution);
Grid candidate_grid(const Report& report, const Distribution& distribution);

}  // namespace tailrace::keys
