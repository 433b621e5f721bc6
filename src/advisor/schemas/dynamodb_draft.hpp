#pragma once

#include "advisor/schemas/capacity.hpp"

namespace tailrace::keys::schemas {

/// Where a schema has each part of a table's or an index's definition.
struct KeyDraft {
  /// Adds an element of a key schema, whose type is HASH or RANGE.
  void add_key(const Value& attribute, const Value& key_type);

  Value name{};
  std::vector<Value> partition_key{}, sort_key{};
  Value projection_type{}, non_key_attributes{};
  CapacityDraft write{}, read{};
  Value item_count{}, size_bytes{};
};

/// Each format's reader says where things are. The rules of DynamoDB are applied here, once for all of them.
struct DynamoDbDraft {
  struct Attribute {
    Value name, type;
  };

  /// `table_name` is the name as the targets spell it.
  void apply_scaling(const std::vector<ScalingTarget>& targets, std::string_view table_name);
  /// Throws `Errc::invalid_argument` if the table's key is unknown, or if DynamoDB would refuse any key.
  TableDefinition finish(std::string name) const;

  KeyDraft table{};
  std::vector<KeyDraft> global_indexes{}, local_indexes{};
  std::vector<Attribute> attributes{};
  Value billing_mode{};
  bool has_vector_indexes = false;
  /// What the reader has to say about the table.
  std::vector<std::string> notes{};
};

/// From the members that CreateTable, DescribeTable and CloudFormation's tables have in common.
DynamoDbDraft draft_dynamodb_table(const Value& table);

}  // namespace tailrace::keys::schemas
