#include "advisor/report/grids.hpp"

#include <fmt/format.h>

#include "advisor/report/wording.hpp"

namespace tailrace::keys {
namespace {

std::string short_name(const Candidate& candidate) {
  if (candidate.kind == Candidate::Kind::time_bucket) return "Time bucket";
  return candidate.shards > 0 ? fmt::format("{} write shards from {}", candidate.shards, candidate.column)
                              : "Add " + candidate.column;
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

}  // namespace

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
