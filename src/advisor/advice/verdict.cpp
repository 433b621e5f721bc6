#include "advisor/advice/verdict.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "advisor/report/wording.hpp"

namespace tailrace::keys {
namespace {

using Sentences = std::vector<std::string>;

double highest_utilisation(const Distribution* distribution) {
  return distribution->hot_partitions.empty() ? 0 : distribution->hot_partitions.front().utilisation;
}

void judge_keys(const Report& report, Sentences& sentences) {
  bool is_index_throttled = false;
  for (const Distribution* each : distributions(report)) {
    const bool is_shards = report.shards && each == &*report.shards;
    if (is_shards ? each->partitions_over_ceiling > 0
                  : !each->hot_partitions.empty() && each->hot_partitions.front().suggested_shards > 1) {
      sentences.push_back(report.indexes.empty() ? each->verdict
                                                 : fmt::format("{} {}. {}", each == &report.main ? "Table" : "Index",
                                                               each->name, each->verdict));
    }
    for (const auto& [kind, capacity] : {std::pair("write", each->write_capacity), {"read", each->read_capacity}}) {
      if (capacity && capacity->exceeds_allowed)
        sentences.push_back(fmt::format("Give {} more {} capacity.", name_in_sentence(report, *each), kind));
    }
    is_index_throttled |=
        each != &report.main && !is_shards &&
        (each->demand.writes.throttled > 0 || each->write_capacity.value_or(Capacity{}).exceeds_allowed);
  }
  if (is_index_throttled) sentences.emplace_back("While an index is throttled, so are the writes to its table.");
}

}  // namespace

std::string overall_verdict(const Report& report) {
  Sentences sentences;
  judge_keys(report, sentences);
  if (!report.violations.empty())
    sentences.emplace_back("The rows that are over a quota would be refused, so shrink them.");
  if (!report.warnings.empty()) sentences.emplace_back("What the table holds needs attention: see the warnings.");
  if (report.rates == Rates::none) {
    sentences.emplace_back(
        "Items alone do not show whether anything is throttled. Give traffic too, or rates to assume with --writes and "
        "--reads.");
  }
  const Distribution& busiest = *std::ranges::max(distributions(report), {}, highest_utilisation);
  const std::string peak = fmt::format("the busiest {} peaks at {} of the ceiling",
                                       report.shards ? "shard" : "partition", percent(highest_utilisation(&busiest)));
  if (!report.blind_spots.empty()) {
    sentences.push_back(sentences.empty()
                            ? fmt::format("As far as could be checked, {}. Clear up the rest first.", peak)
                            : "What could not be checked may need more.");
  }
  if (!sentences.empty()) return fmt::to_string(fmt::join(sentences, " "));
  return fmt::format("No change is needed: {}{}.", peak,
                     report.indexes.empty() ? "" : ", in " + name_in_sentence(report, busiest));
}

}  // namespace tailrace::keys
