#include "advisor/report/wording.hpp"

#include <cmath>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/time.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

std::string money(double amount) {
  return amount < 100 ? fmt::format("${:.2f}", amount) : "$" + figure(std::round(amount));
}

std::string short_name(const Candidate& candidate) {
  if (candidate.kind == Candidate::Kind::time_bucket) return "Time bucket";
  return candidate.shards > 0 ? fmt::format("{} write shards from {}", candidate.shards, candidate.column)
                              : "Add " + candidate.column;
}

std::string percent_of(uint64_t part, uint64_t whole) {
  return percent(whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole));
}

std::string query_count(std::optional<uint32_t> number) { return number ? whole_figure(*number) : "over 10,000"; }

/// A column of peaks, for one kind of load that a distribution has.
struct LoadColumn {
  const char* heading;
  Load Demand::* load;
  double ceiling;
};

std::vector<LoadColumn> load_columns(const Report& report, const Distribution& distribution) {
  if (report.service == Service::kinesis) {
    return {{"Peak records/s", &Demand::writes, report.write_ceiling},
            {"Peak bytes/s", &Demand::bytes, report.byte_ceiling}};
  }
  std::vector<LoadColumn> all;
  if (distribution.write_capacity) all.push_back({"Peak write units/s", &Demand::writes, report.write_ceiling});
  if (distribution.read_capacity) all.push_back({"Peak read units/s", &Demand::reads, report.read_ceiling});
  return all;
}

std::vector<std::pair<const char*, Capacity>> capacities(const Distribution& distribution) {
  std::vector<std::pair<const char*, Capacity>> all;
  if (distribution.write_capacity) all.emplace_back("Writes", *distribution.write_capacity);
  if (distribution.read_capacity) all.emplace_back("Reads", *distribution.read_capacity);
  return all;
}

}  // namespace

std::vector<const Distribution*> distributions(const Report& report) {
  std::vector<const Distribution*> all = {&report.main};
  for (const Distribution& index : report.indexes) all.push_back(&index);
  if (report.shards) all.push_back(&*report.shards);
  return all;
}

std::string figure(double number) {
  if (number < 100 && number != std::floor(number)) return fmt::format("{:.{}f}", number, number < 0.1 ? 3 : 1);
  std::string digits = fmt::format("{:.0f}", number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string whole_figure(uint64_t number) { return figure(static_cast<double>(number)); }

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", whole_figure(number), noun, number == 1 ? "" : "s");
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr std::array units = {"KB", "MB", "GB", "TB"};
  size_t unit = 0;
  double size = static_cast<double>(bytes) / 1024;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", figure(size), units.at(unit));
}

std::string percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  const bool near_a_boundary = share < 0.1 || std::abs(share - 1) < 0.01;
  return near_a_boundary && share != 0 ? fmt::format("{:.1f}%", 100 * share) : figure(std::round(100 * share)) + "%";
}

std::string time_text(Time time) { return format_time(std::chrono::floor<std::chrono::milliseconds>(time)); }

std::string key_label(const std::vector<std::string>& key) {
  std::string label = fmt::to_string(fmt::join(key, ", "));
  size_t cut = 60;
  if (label.size() <= cut) return label;
  while (cut > 0 && (label[cut] & 0xc0) == 0x80) --cut;
  return label.substr(0, cut) + "...";
}

std::string headline(const Report& report) {
  const std::string_view caveat = report.rates == Rates::assumed ? " at the assumed rates" : "";
  for (const Distribution* each : distributions(report)) {
    if (each->partitions_over_ceiling == 0) continue;
    const bool is_shards = report.shards && each == &*report.shards;
    const char* noun = is_shards ? "shard" : report.shards ? "key" : "partition";
    return fmt::format("{}{} would go over the ceiling, throttling {} of requests{}",
                       counted(each->partitions_over_ceiling, noun), report.shards ? "" : " of " + each->name,
                       percent_of(each->demand.throttled_requests, each->demand.requests), caveat);
  }
  for (const Distribution* each : distributions(report)) {
    for (const auto& [name, capacity] : capacities(*each)) {
      if (!capacity.exceeds_allowed) continue;
      return fmt::format("{} of {} would be throttled{}: they need {} a second, and the schema allows {}", name,
                         each->name, caveat, counted(capacity.with_burst, "unit"),
                         whole_figure(capacity.allowed.value_or(0)));
    }
  }
  if (!report.violations.empty()) return "Some rows are over a quota";
  if (!report.warnings.empty()) return "What the table holds gives " + counted(report.warnings.size(), "warning");
  if (!report.blind_spots.empty()) return "Not everything could be checked";
  if (report.rates == Rates::none) return "What the table holds gives no warning";
  return fmt::format("No partition would be throttled{}", caveat);
}

std::string describe_traffic(const Report& report) {
  const double seconds = std::chrono::duration<double>(report.end - report.start).count() / report.speedup;
  const std::string pace = report.speedup == 1 ? "" : fmt::format(" at {} times their speed", figure(report.speedup));
  const std::string second_ceiling = report.service == Service::kinesis
                                         ? fmt::format("records and {} bytes", figure(report.byte_ceiling))
                                         : fmt::format("write and {} read units", figure(report.read_ceiling));
  std::string input = counted(report.rows, "item") + ", which have no times";
  if (report.rates == Rates::assumed) input += ". The rates are an assumption, and are spread as the items are";
  if (report.rates == Rates::measured) {
    const uint64_t items = report.main.contents ? report.main.contents->items : 0;
    input = fmt::format("{} from {} to {}, replayed in {} s{}{}", counted(report.rows - items, "row"),
                        time_text(report.start), time_text(report.end), figure(seconds), pace,
                        items == 0 ? "" : ", and " + counted(items, "item"));
  }
  return fmt::format("{}. The ceiling of one {} is {} {} a second.", input, report.shards ? "shard" : "partition",
                     figure(report.write_ceiling), second_ceiling);
}

std::string describe_violation(const Violation& violation) {
  return fmt::format("{} over the quota of {} {}: the largest has {}, and the first is on line {}{}.",
                     counted(violation.rows, "row"), whole_figure(violation.limit), violation.quota,
                     whole_figure(violation.largest), violation.first_line,
                     violation.first_file.empty() ? "" : " of " + violation.first_file);
}

std::string title(const Report& report, const Distribution& distribution) {
  const bool is_main = &distribution == &report.main;
  if (report.shards) return is_main ? fmt::format("Partition keys ({})", distribution.partition_key.front()) : "Shards";
  return fmt::format("{} {}, partitioned by ({})", is_main ? "Table" : "Index", distribution.name,
                     fmt::join(distribution.partition_key, ", "));
}

std::string name_in_sentence(const Report& report, const Distribution& distribution) {
  return fmt::format("the {} {}", &distribution == &report.main ? "table" : "index", distribution.name);
}

std::string describe_contents(const Contents& contents) {
  if (contents.items == 0) return "No item has this key.";
  return fmt::format(
      "It holds {} of {} under {}. The largest has {} of the bytes. Gini coefficient {:.2f} (0 is even). If writes are "
      "spread as the items are, {} a second to the table fill a partition.",
      counted(contents.items, "item"), size_text(contents.bytes), counted(contents.partitions, "key"),
      percent(contents.largest_share), contents.gini, figure(std::floor(contents.writes_at_ceiling)));
}

std::string describe_prices(const Report& report) {
  const auto assignment = [](const auto& price) { return fmt::format("{}={}", price.first, price.second); };
  return fmt::format("{} The prices, which --price changes, are {}.",
                     report.cost && report.cost->storage
                         ? fmt::format("Each includes storage, which is {} today.", money(*report.cost->storage))
                         : "Storage is left out, as the table's size is unknown.",
                     fmt::join(report.prices | std::views::transform(assignment), ", "));
}

std::vector<std::pair<std::string, std::string>> design_listings(const Report& report, const Design& design) {
  std::vector<std::pair<std::string, std::string>> listings;
  if (report.service != Service::kinesis) {
    const bool is_dynamodb = report.service == Service::dynamodb;
    listings.emplace_back(is_dynamodb
                              ? "The keys, indexes and capacity, for `aws dynamodb create-table --cli-input-json`:"
                              : "The table:",
                          design.schema);
    std::string command = "tailrace consume STREAM --app APP --to " +
                          shell_word((is_dynamodb ? "dynamodb://" : "keyspaces://HOST/KEYSPACE/") + report.main.name);
    for (const std::string& word : design.sink_flags) command += " " + shell_word(word);
    listings.emplace_back(
        std::ranges::contains(design.sink_flags, "--table-rate")
            ? "The sink. Its --table-rate paces it while it catches up, so divide that among your workers:"
            : "The sink:",
        printable(command));
  }
  if (!design.python.empty())
    listings.emplace_back("The shard in Python, for other writers and readers:", design.python);
  return listings;
}

std::string describe_spread(const Distribution& distribution) {
  return fmt::format(
      "{} in use, {} over the ceiling. The busiest takes {} of requests. Gini coefficient {:.2f} (0 is even).",
      whole_figure(distribution.partitions), whole_figure(distribution.partitions_over_ceiling),
      percent(distribution.busiest_share), distribution.gini);
}

std::vector<std::string> describe_capacity(const Distribution& distribution) {
  std::vector<std::string> sentences;
  for (const auto& [name, capacity] : capacities(distribution)) {
    std::string sentence;
    if (capacity.allowed && capacity.without_burst > *capacity.allowed) {
      sentence += fmt::format(" The schema allows {} a second, which is {}.", counted(*capacity.allowed, "unit"),
                              capacity.exceeds_allowed ? "too little even with burst" : "enough only with burst");
    }
    if (capacity.exceeds_new_on_demand_table)
      sentence += " The peak is more than a new on-demand table takes, so warm it first.";
    if (capacity.exceeds_default_quota)
      sentence += fmt::format(" It is over the default quota of {}.", whole_figure(default_table_units));
    if (!sentence.empty()) sentences.push_back(fmt::format("{}.{}", name, sentence));
  }
  if (distribution.partitions_over_ceiling > 0 && !capacities(distribution).empty()) {
    sentences.emplace_back("Neither more capacity, nor burst, nor on-demand lifts the partition ceiling.");
  }
  return sentences;
}

Grid size_grid(const Report& report) {
  const bool is_keyspaces = report.service == Service::keyspaces;
  Grid grid{.headings = {"Size", "Bytes", "Write units",
                         is_keyspaces ? "Read units: LOCAL_QUORUM" : "Read units: strong",
                         is_keyspaces ? "LOCAL_ONE" : "Eventual"}};
  if (report.largest_row.bytes == 0) return grid;
  if (report.service == Service::kinesis) grid.headings.resize(2);
  for (const auto& [name, size] : {std::pair{"Smallest", report.smallest_row},
                                   {"Median", report.median_row},
                                   {"99th percentile", report.p99_row},
                                   {"Largest", report.largest_row}}) {
    grid.rows.push_back({name, whole_figure(size.bytes), whole_figure(size.write_units), figure(size.read_units),
                         figure(size.eventual_read_units)});
    grid.rows.back().resize(grid.headings.size());
  }
  return grid;
}

Grid contents_grid(const Contents& contents) {
  Grid grid{.headings = {"Largest", "Items", "Size", "Of all bytes"}};
  for (const StoredItems& each : contents.largest) {
    grid.rows.push_back(
        {key_label(each.key), whole_figure(each.items), size_text(each.bytes), percent_of(each.bytes, contents.bytes)});
  }
  return grid;
}

Grid large_item_grid(const Report& report) {
  Grid grid{.headings = {"Near the limit", "Bytes"}};
  for (const StoredItems& each : report.largest_items)
    grid.rows.push_back({key_label(each.key), whole_figure(each.bytes)});
  return grid;
}

Grid cost_grid(const Report& report) {
  Grid grid{.headings = {"Design", "On demand", "Provisioned"}};
  const auto add = [&](std::string name, const std::optional<MonthlyCost>& cost) {
    if (cost) grid.rows.push_back({std::move(name), money(cost->on_demand), money(cost->provisioned)});
  };
  add("Today's", report.cost);
  if (report.recommended) add("Recommended", report.recommended->cost);
  for (const Distribution* each : distributions(report)) {
    for (const Candidate& candidate : each->candidates)
      add((report.indexes.empty() ? "" : each->name + ": ") + short_name(candidate), candidate.cost);
  }
  return grid;
}

Grid partition_grid(const Report& report, const Distribution& distribution) {
  const std::vector<LoadColumn> shown = load_columns(report, distribution);
  Grid grid{.headings = {"Hottest"}};
  for (const LoadColumn& column : shown) grid.headings.emplace_back(column.heading);
  grid.headings.insert(grid.headings.end(), {"Of ceiling", "Peak at", "Throttled", "Write shards"});
  for (const Partition& partition : distribution.hot_partitions) {
    const Demand& demand = partition.demand;
    Grid::Cells& cells = grid.rows.emplace_back(Grid::Cells{key_label(partition.key)});
    const LoadColumn* worst = &shown.front();
    for (const LoadColumn& column : shown) {
      cells.push_back(figure((demand.*column.load).peak));
      if ((demand.*column.load).peak / column.ceiling > (demand.*worst->load).peak / worst->ceiling) worst = &column;
    }
    cells.insert(cells.end(),
                 {percent(partition.utilisation), time_text((demand.*worst->load).peak_at),
                  percent_of(demand.throttled_requests, demand.requests), whole_figure(partition.suggested_shards)});
    if (report.rates == Rates::assumed) cells.erase(cells.end() - 3);
  }
  if (report.rates == Rates::assumed) std::erase(grid.headings, "Peak at");
  return grid;
}

Grid capacity_grid(const Distribution& distribution) {
  Grid grid{.headings = {"Capacity", "Mean units/s", "Provision without burst", "With burst", "On-demand units/hour"}};
  for (const auto& [name, capacity] : capacities(distribution)) {
    grid.rows.push_back({name, figure(capacity.mean), whole_figure(capacity.without_burst),
                         whole_figure(capacity.with_burst), figure(capacity.on_demand_units_per_hour)});
  }
  return grid;
}

Grid candidate_grid(const Report& report, const Distribution& distribution) {
  const std::vector<LoadColumn> shown = load_columns(report, distribution);
  const bool has_queries = report.service != Service::kinesis;
  Grid grid{.headings = {"Change"}};
  for (const LoadColumn& column : shown) grid.headings.emplace_back(column.heading);
  grid.headings.insert(grid.headings.end(), {"Of ceiling", "Throttled"});
  if (has_queries) grid.headings.insert(grid.headings.end(), {"Queries per key", "Queries per row"});
  for (const Candidate& candidate : distribution.candidates) {
    const std::string change = short_name(candidate);
    Grid::Cells& cells = grid.rows.emplace_back(Grid::Cells{fmt::format("{}. {}", grid.rows.size() + 1, change)});
    for (const LoadColumn& column : shown) cells.push_back(figure((candidate.demand.*column.load).peak));
    cells.push_back(percent(candidate.utilisation));
    cells.push_back(percent_of(candidate.demand.throttled_requests, distribution.demand.requests));
    if (has_queries)
      cells.insert(cells.end(),
                   {query_count(candidate.queries_per_key_read), query_count(candidate.queries_per_row_read)});
  }
  return grid;
}

}  // namespace tailrace::keys
