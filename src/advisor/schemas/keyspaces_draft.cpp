#include "advisor/schemas/keyspaces_draft.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "advisor/schemas/keyspaces_capacity.hpp"
#include "aws/cql/table_draft.hpp"
#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

/// Templates sometimes quote a name, as CQL would.
std::string column_name(const Value& name) {
  const std::string& text = name.text();
  return text.size() > 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

size_t column_position(const cql::Table& table, const Value& name) {
  const auto found = std::ranges::find(table.columns, column_name(name), &cql::Column::name);
  if (found == table.columns.end()) throw name.is_not("the name of one of the table's columns");
  return static_cast<size_t>(found - table.columns.begin());
}

cql::Type column_type(const Value& type) {
  const std::string& text = type.text();
  try {
    return cql::parse_type(text);
  } catch (const Error&) {
    throw type.is_not("a CQL type");
  }
}

void add_columns(const KeyspacesDraft& draft, cql::Table& table, TableDefinition& definition) {
  if (draft.columns.size() > cql::max_columns)
    throw Error(Errc::limit_exceeded, "a table may have at most 4,096 columns");
  std::set<std::string> key;
  for (const Value& name : draft.partition_key) key.insert(column_name(name));
  for (const auto& column : draft.clustering) key.insert(column_name(column.name));
  for (const auto& [name, type] : draft.columns) {
    if (name.is_unknown() || (type.is_unknown() && !key.contains(column_name(name)))) {
      add_sentence(definition.blind_spots,
                   fmt::format("A column was left out: {}.", (name.is_unknown() ? name : type).why_unknown()));
      continue;
    }
    cql::Column column{.name = column_name(name), .type = column_type(type)};
    if (std::ranges::contains(table.columns, column.name, &cql::Column::name))
      throw Error(Errc::invalid_argument, fmt::format("column '{}' is defined twice", column.name));
    if (column.type.kind == cql::Kind::user_defined && !draft.declared_types.contains(to_lower(column.type.detail))) {
      add_sentence(definition.notes, fmt::format("The type of column '{}', {}, is taken to be a user-defined type.",
                                                 column.name, column.type.detail));
    }
    table.columns.push_back(std::move(column));
  }
}

}  // namespace

void KeyspacesOptionsDraft::apply_to(TableDefinition& definition) const {
  auto& table = std::get<cql::Table>(definition.table);
  for (const Value& option : {ttl, client_timestamps, default_time_to_live}) {
    if (option.is_unknown())
      add_sentence(definition.blind_spots, fmt::format("Rows may be larger than counted: {}.", option.why_unknown()));
  }
  const auto is_on = [](const Value& option) { return option.is("enabled") || option.is("true"); };
  const std::optional<uint64_t> seconds = default_time_to_live.positive_number();
  table.has_ttl = is_on(ttl) || seconds;
  table.has_client_timestamps = is_on(client_timestamps);
  // Unlike DynamoDB's, a table is on demand unless it says otherwise.
  if (throughput_mode) {
    table.max_write_units = most_units(write, throughput_mode, definition);
    table.max_read_units = lowest_read_units(*this, definition);
  }

  auto [properties, auto_scaling] = capacity_as_cql(*this, definition);
  if (is_on(ttl)) properties.emplace_back("'ttl': {'status': 'enabled'}");
  if (table.has_client_timestamps) properties.emplace_back("'client_side_timestamps': {'status': 'enabled'}");
  if (!properties.empty())
    table.options.push_back(fmt::format("CUSTOM_PROPERTIES = {{{}}}", fmt::join(properties, ", ")));
  if (!auto_scaling.empty())
    table.options.push_back(fmt::format("AUTOSCALING_SETTINGS = {{\n    {}}}", fmt::join(auto_scaling, ",\n    ")));
  if (seconds) table.options.push_back(fmt::format("default_time_to_live = {}", *seconds));
}

TableDefinition KeyspacesDraft::finish(std::string keyspace, std::string name) const {
  TableDefinition definition{cql::Table{.keyspace = std::move(keyspace), .name = std::move(name)}};
  auto& table = std::get<cql::Table>(definition.table);
  if (partition_key.empty()) throw Error(Errc::invalid_argument, "it has no partition key", "name a column for it");
  add_columns(*this, table, definition);
  std::set<size_t> used;
  const auto position_once = [&](const Value& column) {
    const size_t position = column_position(table, column);
    if (!used.insert(position).second) throw column.is_not("a column that is not already in the key");
    return position;
  };
  for (const Value& column : partition_key) table.partition_key.push_back(position_once(column));
  for (const auto& [column, order] : clustering) {
    table.clustering.push_back(position_once(column));
    table.columns[table.clustering.back()].descending = order.is("desc");
  }
  for (const Value& column : static_columns) table.columns[position_once(column)].is_static = true;
  options.apply_to(definition);
  return definition;
}

CapacityDraft draft_keyspaces_capacity(const Value& provisioned, const Value& auto_scaling, NameStyle style) {
  const auto member = [style](const Value& owner, const std::array<std::string_view, 3>& names) {
    return owner[names.at(static_cast<size_t>(style))];
  };
  const Value is_disabled =
      member(auto_scaling, {"AutoScalingDisabled", "autoScalingDisabled", "autoscaling_disabled"});
  if (is_disabled.is_unknown()) return {provisioned, is_disabled};
  // As for the services, 0 is no limit. It keeps a replica from taking the table's auto scaling.
  if (is_disabled.is("true")) return {provisioned, Value(Node("0"))};
  const Value policy = member(member(auto_scaling, {"ScalingPolicy", "scalingPolicy", "scaling_policy"}),
                              {"TargetTrackingScalingPolicyConfiguration", "targetTrackingScalingPolicyConfiguration",
                               "target_tracking_scaling_policy_configuration"});
  return {.provisioned = provisioned,
          .auto_scaling_maximum = member(auto_scaling, {"MaximumUnits", "maximumUnits", "maximum_units"}),
          .auto_scaling_minimum = member(auto_scaling, {"MinimumUnits", "minimumUnits", "minimum_units"}),
          .target_percent = member(policy, {"TargetValue", "targetValue", "target_value"})};
}

}  // namespace tailrace::keys::schemas
