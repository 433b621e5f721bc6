#include "advisor/schemas/capacity.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::keys::schemas {

std::optional<uint64_t> most_units(const CapacityDraft& capacity, const Value& mode, TableDefinition& definition) {
  const bool is_on_demand = mode.is("pay_per_request") || mode.is("on_demand");
  if (mode && !mode.is_unknown() && !is_on_demand && !mode.is("provisioned"))
    throw mode.is_not("PROVISIONED or PAY_PER_REQUEST");
  std::vector<Value> limits{capacity.on_demand_maximum};
  if (!is_on_demand) limits.insert(limits.begin(), {capacity.auto_scaling_maximum, capacity.provisioned});
  for (const Value& limit : limits) {
    const std::optional<uint64_t> units = limit.positive_number();
    if (!units && !limit.is_unknown()) continue;
    if (units && !mode.is_unknown()) return units;
    add_sentence(definition.blind_spots,
                 fmt::format("Capacity was not checked: {}.", (mode.is_unknown() ? mode : limit).why_unknown()));
    break;
  }
  return std::nullopt;
}

void apply_scaling(const std::vector<ScalingTarget>& targets, std::string_view resource_id, CapacityDraft& write,
                   CapacityDraft& read) {
  for (const ScalingTarget& target : targets) {
    if (target.resource_id.text() != resource_id) continue;
    Value& maximum = (target.dimension.ends_with(":WriteCapacityUnits") ? write : read).auto_scaling_maximum;
    maximum = target.maximum().otherwise(maximum);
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
