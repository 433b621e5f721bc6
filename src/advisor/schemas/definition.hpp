// This folder reads a table's definition from the files that people keep it in, or asks the service for it. The advisor
// sees only the result.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "aws/cql/schema.hpp"

namespace tailrace::keys {

/// What a table or an index holds, as DescribeTable gives it.
struct StoredSize {
  uint64_t items = 0;
  uint64_t bytes = 0;
};

/// A DynamoDB table without its indexes, or one of them.
struct KeyDefinition {
  std::string name;
  /// In the key's order. Only a global index can have several attributes in either.
  std::vector<std::string> partition_key;
  std::vector<std::string> sort_key{};
  /// The attributes that an index holds besides the keys, unless it holds them all.
  std::optional<std::vector<std::string>> projected{};
  /// Units a second: what is provisioned, or the most that auto scaling or on-demand may give. Empty without a limit.
  std::optional<uint64_t> max_write_units{}, max_read_units{};
  /// What is provisioned to begin with. It differs from the most where there is auto scaling.
  std::optional<uint64_t> provisioned_write_units{}, provisioned_read_units{};
  std::optional<StoredSize> stored{};
};

struct DynamoDbDefinition {
  std::string type_of(const std::string& key) const { return key_types.contains(key) ? key_types.at(key) : "S"; }
  /// The table at 0, and then its global indexes.
  const KeyDefinition& key_at(size_t position) const { return position == 0 ? table : global_indexes[position - 1]; }
  KeyDefinition& key_at(size_t position) { return position == 0 ? table : global_indexes[position - 1]; }

  KeyDefinition table;
  std::vector<KeyDefinition> global_indexes{}, local_indexes{};
  /// `S`, `N` or `B`, by attribute. A key that is not listed is a String.
  std::map<std::string, std::string> key_types{};
  bool is_provisioned = false;
};

struct TableDefinition {
  std::variant<DynamoDbDefinition, cql::Table> table;
  /// Sentences for the report: how the schema was understood, and what it leaves open that could change the verdict.
  std::vector<std::string> notes{}, blind_spots{};
};

/// The table in a schema of any kind. `table` chooses among several. `path` is empty for text that is from no file.
/// Throws `Errc::invalid_argument` or `Errc::limit_exceeded`.
TableDefinition read_schema(std::string_view text, std::string_view table = {}, std::string_view path = {});

/// The same, from the file.
TableDefinition read_schema_file(const std::string& path, std::string_view table);

}  // namespace tailrace::keys
