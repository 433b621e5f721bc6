#pragma once

#include <string>
#include <vector>

#include "advisor/report/figures.hpp"
#include "tailrace/keys_report.hpp"

/// The sentences that the terminal summary and the page share. None of it is escaped.
namespace tailrace::keys {

/// The table's, its indexes' and a stream's shards', in the order in which they are shown.
std::vector<const Distribution*> distributions(const Report& report);

/// Those that it has, as `Writes` and `Reads`.
std::vector<std::pair<const char*, Capacity>> capacities(const Distribution& distribution);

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

}  // namespace tailrace::keys
