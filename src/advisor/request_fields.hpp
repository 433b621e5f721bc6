#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advisor/target_model.hpp"
#include "tables/rows/field_finder.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Finds and parses the fields that say what a row requests: its time, operation, size and keys. A field that cannot be
/// read throws `Errc::invalid_argument`.
class RequestFields {
 public:
  RequestFields(const TargetModel& model, const Options& options);

  /// How many wanted fields a CSV header has, or 0 if it lacks the time or a part of the partition key.
  size_t count_known_headings(const Row& header) const;
  /// Those two, in words.
  std::string required_headings() const;

  // These take what `finder` found in the latest row.
  int64_t epoch_micros(const Row& row, Values values) const;
  bool is_read(Values values) const;
  std::optional<uint64_t> stated_bytes(Values values) const;
  /// Appends the partition key as Cassandra would hash it, or nothing if the row lacks a part of it.
  void append_key(const KeySchema& key_schema, Values values, std::string& key);
  /// A value in CQL's encoding, if it is a scalar that fits the type. Valid until the next call.
  std::optional<std::string_view> encode(cql::Kind kind, const Field& value);
  [[noreturn]] void refuse_missing_key(const Row& row, Values values) const;

  FieldFinder finder;  ///< Its first slots are the model's columns.
  size_t time_slot, operation_slot, size_slot;

 private:
  std::string field_for(const cql::Column& column) const;
  std::vector<std::string> time_names() const;

  const TargetModel& model_;
  const Options& options_;
  std::string encoded_;
};

/// Throws `Errc::invalid_argument`. The cause may quote the traffic, so it is made printable.
[[noreturn]] void refuse(std::string_view cause, std::string remedy = {});

/// A whole number exactly, or else a floating-point one.
std::optional<long double> parse_count(std::string_view text);

/// Appends one column of a compound partition key, as Cassandra lays it out for hashing. At most 65,535 bytes.
void append_key_part(std::string& key, std::string_view part);
/// The text of each column in a key that `RequestFields::append_key` made.
std::vector<std::string> decode_key(const TargetModel& model, const KeySchema& key_schema, std::string_view key);

}  // namespace tailrace::keys
