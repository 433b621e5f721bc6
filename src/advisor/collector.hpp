#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "advisor/store.hpp"
#include "advisor/trace.hpp"
#include "tables/rows/binder.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Turns rows into Traffic: finds each one's time, operation and keys, and weighs it.
class Collector {
 public:
  Collector(const Store& store, const Options& options);

  /// For TrafficReader: how many wanted fields a header has, or 0 if it lacks a key or the time.
  size_t recognise(const Row& header) const;
  /// The fields without which a header is not recognised, in words.
  std::string needed() const;
  /// Adds nothing if it throws. A stream's record has an `arrival` time.
  void add(const Row& row, uint64_t line, std::optional<Time> arrival = {});

  Traffic& traffic() { return traffic_; }
  const Quotas& quotas() const { return quotas_; }
  /// How the fields were understood, where that is not plain.
  std::vector<std::string> notes() const;
  /// What the schema has and the traffic never showed, where that could change the verdict.
  std::vector<std::string> blind_spots() const;
  /// Whether the key stands for a stream's record that its key does not place.
  static bool is_stand_in(std::string_view key) { return key.starts_with(stand_in_prefix); }

 private:
  static constexpr std::string_view stand_in_prefix = "(placed without a key) ";

  using Values = std::span<const Field* const>;
  /// Where a traced column's values come from.
  struct Source {
    size_t slot;
    cql::Kind kind;
  };

  int64_t read_time(const Row& row, const Field& field) const;
  bool read_operation(const Field& field) const;
  std::optional<uint64_t> read_size(const Field& field) const;
  bool append_scalar(cql::Kind kind, std::string_view text);
  bool read_key(const Layout& layout, Values values, std::string& key);
  size_t read_keys(const Row& row, Values values, bool is_read);
  /// Valid until the next value is encoded.
  std::optional<std::string_view> encode(cql::Kind kind, const Field& value);
  uint32_t sort_key_hash(Values values) const;
  void choose_columns(const Row& row, Values values);
  void trace_column(const std::string& name);
  void trace_values(Values values, bool is_read);
  void note_coverage(const Row& row, Values values);
  std::vector<std::string> unfed_columns() const;
  /// A sentence on the namesakes that stood in for columns' fields, if any did.
  std::string assumed_fields() const;

  const Store& store_;
  const Options& options_;
  Binder binder_;  ///< Its first slots are the store's columns.
  size_t time_slot_, operation_slot_, size_slot_;
  bool times_from_rows_ = false;
  bool columns_left_out_ = false;
  uint64_t stand_ins_ = 0;
  /// By column: whether any write has had a value for it.
  std::vector<bool> fed_;
  size_t unfed_count_;
  /// The largest of the fields that no column takes, in a write that they would have made cost more.
  std::string heavy_unused_field_;
  std::vector<Source> sources_;
  Traffic traffic_;
  Quotas quotas_;
  std::vector<std::string> keys_;  ///< Of the latest row in each layout; empty where it has none.
  std::vector<Weight> weights_;
  std::string encoded_;
};

}  // namespace tailrace::keys
