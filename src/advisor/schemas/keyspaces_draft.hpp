#pragma once

#include <set>

#include "advisor/schemas/capacity.hpp"

namespace tailrace::keys::schemas {

/// Where a schema has the options that change the size of a Keyspaces table's rows, or its capacity.
struct KeyspacesOptionsDraft {
  /// A region's own read capacity. What it leaves out is as the table has it.
  struct Replica {
    Value region;
    CapacityDraft read;
  };

  /// Sets them in the definition's table, and writes them as CQL for the schemas that the advisor suggests.
  void apply_to(TableDefinition& definition) const;

  /// These two are on if they are `enabled` or `true`.
  Value ttl{}, client_timestamps{};
  Value default_time_to_live{};
  Value throughput_mode{};
  CapacityDraft write{}, read{};
  std::vector<Replica> replicas{};
};

/// Where a schema that is not CQL has each part of a Keyspaces table.
struct KeyspacesDraft {
  struct Column {
    Value name, type;
  };
  struct ClusteringColumn {
    Value name, order;
  };

  /// Throws `Errc::invalid_argument` if the primary key is unknown, or does not suit the columns.
  TableDefinition finish(std::string keyspace, std::string name) const;

  /// Those of the key too.
  std::vector<Column> columns{};
  std::vector<Value> partition_key{};
  std::vector<ClusteringColumn> clustering{};
  std::vector<Value> static_columns{};
  /// The user-defined types that the schema has, in lower case.
  std::set<std::string> declared_types{};
  KeyspacesOptionsDraft options{};
};

/// How a format writes the names of members: `MaximumUnits`, `maximumUnits` or `maximum_units`.
enum class NameStyle { cloudformation, api, cql };

/// From the provisioned units and the settings of their auto scaling, which may be absent or disabled.
CapacityDraft draft_keyspaces_capacity(const Value& provisioned, const Value& auto_scaling, NameStyle style);

}  // namespace tailrace::keys::schemas
