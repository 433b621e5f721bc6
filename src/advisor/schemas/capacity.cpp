#include "advisor/schemas/capacity.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::keys::schemas {

std::optional<uint64_t> most_units(const CapacityDraft& capacity, const Value& mode, TableDefinition& definition) {
  const bool is_on_demand = mode.is("pay_per_request") || mode.is("on_demand");
  if (mode && !mode.is_unknown() && !is_on_demand && !mode.is("provisioned"))
    throw mode.is_not("PROVISIONED or PAY_PER_REQUEST");
  const auto leave_unchecked = [&](const Value& unknown) {
    add_sentence(definition.blind_spots, fmt::format("Capacity was not checked: {}.", unknown.why_unknown()));
    return std::nullopt;
  };
  if (mode.is_unknown()) {
    add_sentence(definition.notes, "The table is taken to be on demand, since its billing mode is not known.");
    return leave_unchecked(mode);
  }
  std::vector<Value> limits{capacity.on_demand_maximum};
  if (!is_on_demand) limits.insert(limits.begin(), {capacity.auto_scaling_maximum, capacity.provisioned});
  for (const Value& limit : limits) {
    if (limit.is_unknown()) return leave_unchecked(limit);
    if (const std::optional<uint64_t> units = limit.positive_number()) return units;
  }
  return std::nullopt;
}

void apply_scaling(const std::vector<ScalingTarget>& targets, std::string_view resource_id, CapacityDraft& write,
                   CapacityDraft& read) {
  for (const ScalingTarget& target : targets) {
    if (target.resource_id.text() != resource_id || resource_id.contains(unspelt)) continue;
    CapacityDraft& capacity = target.dimension.ends_with(":WriteCapacityUnits") ? write : read;
    const Value maximum = target.maximum();
    if (!maximum) continue;
    capacity.auto_scaling_maximum = maximum;
    if (resource_id.starts_with("keyspace/")) capacity.auto_scaling_minimum = target.minimum();
  }
}

void note_unmatched_target(const ScalingTarget& target, TableDefinition& definition) {
  add_sentence(definition.notes, fmt::format("An auto scaling target was left out. Its table is not known, because {}.",
                                             target.resource_id.why()));
}

void add_sentence(std::vector<std::string>& sentences, std::string_view sentence) {
  constexpr size_t max_sentences = 50;
  std::string text = printable(sentence);
  if (sentences.size() < max_sentences && !std::ranges::contains(sentences, text)) sentences.push_back(std::move(text));
}

}  // namespace tailrace::keys::schemas
