#include "advisor/schemas/keyspaces_capacity.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr double usual_target_percent = 70;

/// Without provisioned units, a table that scales begins at the least that it may have.
std::optional<uint64_t> first_units(const CapacityDraft& capacity, TableDefinition& definition) {
  if (const auto units = capacity.provisioned.positive_number()) return units;
  if (!capacity.auto_scaling_maximum.positive_number()) return std::nullopt;
  add_sentence(definition.notes,
               "The provisioned units are not known, so the CQL has auto scaling's minimum for them.");
  return capacity.auto_scaling_minimum.positive_number().value_or(1);
}

/// Empty without auto scaling. Keyspaces requires a minimum and a target with the maximum.
std::string auto_scaling_entry(std::string_view kind, const CapacityDraft& capacity, TableDefinition& definition) {
  const std::optional<uint64_t> maximum = capacity.auto_scaling_maximum.positive_number();
  if (!maximum) return {};
  const std::optional<uint64_t> minimum = capacity.auto_scaling_minimum.positive_number();
  if (!minimum)
    add_sentence(definition.notes, "Auto scaling's minimum is not known, so the CQL has the provisioned units for it.");
  const std::optional<double> target = parse_number<double>(capacity.target_percent.known_text());
  if (!target)
    add_sentence(definition.notes,
                 fmt::format("Auto scaling's target was not read, so the CQL has {}%.", usual_target_percent));
  return fmt::format(
      "'provisioned_{}_capacity_autoscaling_update': {{'autoscaling_disabled': false, 'minimum_units': {}, "
      "'maximum_units': {}, 'scaling_policy': {{'target_tracking_scaling_policy_configuration': "
      "{{'target_value': {}}}}}}}",
      kind, minimum.value_or(std::min(capacity.provisioned.positive_number().value_or(1), *maximum)), *maximum,
      target.value_or(usual_target_percent));
}

void add_replica_entries(const KeyspacesOptionsDraft& options, CapacityEntries& entries, TableDefinition& definition) {
  CapacityEntries regions;
  for (const auto& [region, read] : options.replicas) {
    if (!region.node().is_text()) {
      add_sentence(definition.notes, "The CQL leaves out a replica whose region is not known.");
      continue;
    }
    const std::string name = cql::quote_text(region.text());
    if (const auto units = read.provisioned.positive_number())
      regions.properties.push_back(fmt::format("{}: {{'read_capacity_units': {}}}", name, *units));
    std::string scaling = auto_scaling_entry("read", read, definition);
    if (read.auto_scaling_maximum.is("0"))
      scaling = "'provisioned_read_capacity_autoscaling_update': {'autoscaling_disabled': true}";
    if (!scaling.empty()) regions.auto_scaling.push_back(fmt::format("{}: {{{}}}", name, scaling));
  }
  for (const auto map : {&CapacityEntries::properties, &CapacityEntries::auto_scaling}) {
    if (!(regions.*map).empty())
      (entries.*map).push_back(fmt::format("'replica_updates': {{{}}}", fmt::join(regions.*map, ", ")));
  }
}

}  // namespace

std::optional<uint64_t> lowest_read_units(const KeyspacesOptionsDraft& options, TableDefinition& definition) {
  std::optional<uint64_t> lowest = most_units(options.read, options.throughput_mode, definition);
  for (const auto& [region, own] : options.replicas) {
    const CapacityDraft read{own.provisioned.otherwise(options.read.provisioned),
                             own.auto_scaling_maximum.otherwise(options.read.auto_scaling_maximum)};
    const std::optional<uint64_t> units = most_units(read, options.throughput_mode, definition);
    if (!units || (lowest && *lowest <= *units)) continue;
    lowest = units;
    add_sentence(definition.notes, "The read capacity is that of the table's lowest replica.");
  }
  return lowest;
}

CapacityEntries capacity_as_cql(const KeyspacesOptionsDraft& options, TableDefinition& definition) {
  if (!options.throughput_mode.is("provisioned")) return {};
  const std::optional<uint64_t> read = first_units(options.read, definition);
  const std::optional<uint64_t> write = first_units(options.write, definition);
  if (!read || !write) return {};
  CapacityEntries entries{
      {fmt::format("'capacity_mode': {{'throughput_mode': 'PROVISIONED', 'read_capacity_units': {}, "
                   "'write_capacity_units': {}}}",
                   *read, *write)},
      {auto_scaling_entry("write", options.write, definition), auto_scaling_entry("read", options.read, definition)}};
  std::erase(entries.auto_scaling, "");
  add_replica_entries(options, entries, definition);
  return entries;
}

}  // namespace tailrace::keys::schemas
