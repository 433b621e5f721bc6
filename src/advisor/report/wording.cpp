#include "advisor/report/wording.hpp"

#include <cmath>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {

std::vector<std::pair<const char*, Capacity>> capacities(const Distribution& distribution) {
  std::vector<std::pair<const char*, Capacity>> all;
  if (distribution.write_capacity) all.emplace_back("Writes", *distribution.write_capacity);
  if (distribution.read_capacity) all.emplace_back("Reads", *distribution.read_capacity);
  return all;
}

std::vector<const Distribution*> distributions(const Report& report) {
  std::vector<const Distribution*> all = {&report.main};
  for (const Distribution& index : report.indexes) all.push_back(&index);
  if (report.shards) all.push_back(&*report.shards);
  return all;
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
  if (!report.warnings.empty()) return "The table's items give " + counted(report.warnings.size(), "warning");
  if (!report.blind_spots.empty()) return "Not everything could be checked";
  if (report.rates == Rates::none) return "The table's items give no warning";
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

}  // namespace tailrace::keys
