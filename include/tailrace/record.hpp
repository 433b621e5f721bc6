#pragma once

#include <cstdint>
#include <string_view>

#include "tailrace/position.hpp"

namespace tailrace {

/// One record as its producer wrote it, with any KPL aggregation undone. It and its views are valid for as long as a
/// copy of its Batch exists.
class Record {
 public:
  struct Fields {
    std::string_view data{};
    std::string_view partition_key{};
    std::string_view sequence_number{};
    std::string_view explicit_hash_key{};
    Timestamp arrival_time{};
    uint32_t sub_sequence_number = 0;
    bool aggregated = false;
    bool encrypted = false;
  };

  explicit Record(const Fields& fields) : fields_(fields) {}

  /// The payload, which may be any bytes.
  std::string_view data() const { return fields_.data; }
  std::string_view partition_key() const { return fields_.partition_key; }
  std::string_view sequence_number() const { return fields_.sequence_number; }
  int64_t sub_sequence_number() const { return fields_.sub_sequence_number; }
  /// Empty unless the record had one inside an aggregate.
  std::string_view explicit_hash_key() const { return fields_.explicit_hash_key; }
  /// When Kinesis accepted it. A later record can have an earlier time.
  Timestamp arrival_time() const { return fields_.arrival_time; }
  bool aggregated() const { return fields_.aggregated; }
  /// Whether Kinesis stored it encrypted. `data()` is the plain payload either way.
  bool encrypted() const { return fields_.encrypted; }

  Position position() const { return Position(sequence_number(), sub_sequence_number()); }

 private:
  Fields fields_;
};

}  // namespace tailrace
