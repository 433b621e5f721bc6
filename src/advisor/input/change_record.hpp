#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "advisor/input/item_row.hpp"

namespace tailrace::keys {

/// A record of DynamoDB Streams or of Kinesis Data Streams for DynamoDB, or a line of an incremental export. It points
/// into the row that it was found in.
class ChangeRecord {
 public:
  static std::optional<ChangeRecord> find_in(Members record);

  /// Empty if it does not say, as GetRecords does not.
  std::string_view table() const;
  /// A deletion by the TTL, which uses no capacity.
  bool is_expiry() const;
  /// An incremental export has only the last change to each item.
  bool is_exported() const { return is_exported_; }

  /// `arrival` is that of a record that states none.
  Time time(std::optional<Time> arrival) const;
  /// Calls `take` with the old item if `with_old_item` and the record has one, and then with the write.
  void read(Time time, bool with_old_item, ItemRow& row, const std::function<void(const Operation&)>& take) const;

 private:
  ChangeRecord(Members record, Members change, bool is_exported)
      : record_(record), change_(change), is_exported_(is_exported) {}

  Members record_;
  Members change_;
  bool is_exported_;
};

}  // namespace tailrace::keys
