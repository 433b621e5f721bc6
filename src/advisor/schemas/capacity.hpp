#pragma once

#include "advisor/schemas/definition.hpp"
#include "advisor/schemas/value.hpp"

namespace tailrace::keys::schemas {

/// Where a schema limits the reads or the writes of a table or an index. Any of them may be absent.
struct CapacityDraft {
  Value provisioned{};
  Value auto_scaling_maximum{};
  Value on_demand_maximum{};
  /// These two limit nothing. They are for writing a Keyspaces table's auto scaling as CQL.
  Value auto_scaling_minimum{}, target_percent{};
};

/// The most units a second that the capacity can give, if it has a limit. What is unknown becomes a blind spot.
/// `mode` is PROVISIONED, PAY_PER_REQUEST or ON_DEMAND. Without it, provisioned units count if there are any.
std::optional<uint64_t> most_units(const CapacityDraft& capacity, const Value& mode, TableDefinition& definition);

/// An Application Auto Scaling target.
struct ScalingTarget {
  /// Such as `table/NAME/index/NAME`.
  Node resource_id;
  /// Ends in `:ReadCapacityUnits` or `:WriteCapacityUnits`.
  std::string dimension;
  /// Called only for the table that is read.
  std::function<Value()> maximum;
  std::function<Value()> minimum;
};

/// Sets the auto scaling maximum of either capacity for which `resource_id` has a target.
void apply_scaling(const std::vector<ScalingTarget>& targets, std::string_view resource_id, CapacityDraft& write,
                   CapacityDraft& read);

/// For a target that may be the table's, though its resource id does not say so.
void note_unmatched_target(const ScalingTarget& target, TableDefinition& definition);

/// Adds the sentence unless it is there already.
void add_sentence(std::vector<std::string>& sentences, std::string_view sentence);

}  // namespace tailrace::keys::schemas
