#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "partitions/binder.hpp"
#include "partitions/store.hpp"
#include "partitions/trace.hpp"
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

 private:
  using Values = std::span<const Field* const>;
  /// Where a traced column's values come from.
  struct Source {
    size_t slot;
    cql::Kind kind;
  };

  int64_t read_time(const Row& row, const Field& field) const;
  bool read_operation(const Field& field) const;
  std::optional<uint64_t> read_size(const Field& field) const;
  bool read_key(const Layout& layout, Values values, std::string& key);
  size_t read_keys(const Row& row, Values values, bool is_read);
  /// Valid until the next value is encoded.
  std::optional<std::string_view> encode(cql::Kind kind, const Field& value);
  uint32_t sort_key_hash(Values values) const;
  void choose_columns(const Row& row, Values values);
  void trace_column(const std::string& name);
  void trace_values(Values values, bool is_read);

  const Store& store_;
  const Options& options_;
  Binder binder_;  ///< Its first slots are the store's columns.
  size_t time_slot_, operation_slot_, size_slot_;
  bool times_from_rows_ = false;
  bool columns_left_out_ = false;
  std::vector<Source> sources_;
  Traffic traffic_;
  Quotas quotas_;
  std::vector<std::string> keys_;  ///< Of the latest row in each layout; empty where it has none.
  std::vector<Weight> weights_;
  std::string encoded_;
};

}  // namespace tailrace::keys
