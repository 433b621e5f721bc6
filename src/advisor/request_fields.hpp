#pragma once

#include <array>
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

  /// What a CSV header must name.
  struct Required {
    bool key = true;
    bool time = true;
  };

  /// How many wanted fields a CSV header has, or 0 if it lacks one that is required.
  size_t count_known_headings(const Row& header, Required required) const;
  std::string describe(Required required) const;

  Values find_in(const Image& item) {
    return finder.find_in(*item.row, item.form != Image::Form::loose && model_.service == Service::dynamodb);
  }

  // These take what `find_in` found in the latest row.
  Time time(const Row& row, Values values) const;
  /// Nothing for a read.
  std::optional<Effect> effect(Values values) const;
  std::optional<uint64_t> stated_bytes(Values values) const;
  /// Appends the partition key as Cassandra would hash it, or nothing if the row lacks a part of it.
  void append_key(const KeySchema& key_schema, Values values, std::string& key);
  /// A value in CQL's encoding, if it is a scalar that fits the type. Valid until the next call.
  std::optional<std::string_view> encode(cql::Kind kind, const Field& value);
  [[noreturn]] void refuse_missing_key(const Image& item, Values values) const;

  FieldFinder finder;  ///< Its first slots are the model's columns.
  size_t time_slot, operation_slot, size_slot;

 private:
  std::vector<std::string> names_for(const cql::Column& column) const;

  const TargetModel& model_;
  const Options& options_;
  std::string encoded_;
  std::array<char, 8> encoded_number_{};
};

/// The field that the user named for a column, or else the column's own name.
std::string field_for(const cql::Column& column, const Options& options);

/// The name itself, and then `status` if it is a path such as `dynamodb.NewImage.status.S`. People write the path that
/// they see in a change record or an export.
std::vector<std::string> names_of_field(const std::string& name);

// The names that a row's time and its operation are looked for under, the best first.
std::vector<std::string> time_names(const TargetModel& model, const Options& options);
std::vector<std::string> operation_names(const TargetModel& model, const Options& options);

/// ISO 8601, or a count since 1970. Without a unit, the count's size tells it.
Time parse_request_time(const Field& field, std::optional<std::chrono::nanoseconds> unit);
/// The same for a user's row, whose message lists its fields if `found` is not among them.
Time time_of_row(const Row& row, const Field& found, const Options& options);

bool names_a_read(std::string_view operation);

/// Throws `Errc::invalid_argument`. The cause may quote the traffic, so it is made printable.
[[noreturn]] void refuse(std::string_view cause, std::string remedy = {});

/// A whole number exactly, or else a floating-point one.
std::optional<long double> parse_count(std::string_view text);

/// Appends one column of a compound partition key, as Cassandra lays it out for hashing. At most 65,535 bytes.
void append_key_part(std::string& key, std::string_view part);
/// The text of each column in a key that `RequestFields::append_key` made.
std::vector<std::string> decode_key(const TargetModel& model, const KeySchema& key_schema, std::string_view key);

}  // namespace tailrace::keys
