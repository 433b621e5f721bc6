#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "aws/cql/type.hpp"
#include "aws/cql/wire.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::sinks {

/// Turns JSON values into the encoding of a column. Throws `Errc::invalid_argument` for one that does not fit the type.
class CellConverter {
 public:
  /// `time_unit` is what the numbers in timestamps, dates and times count, however deep they lie.
  explicit CellConverter(std::optional<std::chrono::nanoseconds> time_unit = {}) : time_unit_(time_unit) {}

  cql::Cell convert(const cql::Type& type, const keys::Field& field);
  /// A scalar without its quotes, or any other value as JSON.
  std::string convert(const cql::Type& type, std::string_view text);

  /// After a refusal: where the value at fault lies within the field, as in `.tags[2]`. Empty for the field itself.
  const std::string& path_of_fault() const { return path_of_fault_; }
  /// The names of the members that a user-defined type had no place for.
  const std::vector<std::string>& left_out() const { return left_out_; }

 private:
  std::string moment(const cql::Type& type, const keys::Field& field) const;
  std::string scalar(const cql::Type& type, const keys::Field& field) const;
  /// Puts the field in `found`, at the position of the member whose name is the field's whole path within its object.
  void place(const keys::Field& field, const std::string& path, const std::vector<std::string>& names,
             std::vector<const keys::Field*>& found);
  std::vector<cql::Cell> members(const cql::Type& type, const keys::Field& object);
  std::vector<cql::Cell> elements(const cql::Type& type, const keys::Field& field);

  std::optional<std::chrono::nanoseconds> time_unit_;
  std::vector<std::string> left_out_;
  std::string path_of_fault_;
};

}  // namespace tailrace::sinks
