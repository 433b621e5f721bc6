// What a key, an attribute or a column is filled from. docs/sinks.md gives the notation, under "Sources".
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tables/rows/field_finder.hpp"
#include "tables/sinks/destination.hpp"

namespace tailrace::sinks {

inline constexpr std::string_view position_source = "@position";
inline constexpr std::string_view arrival_source = "@arrivalTime";
inline constexpr std::string_view data_source = "@data";

enum class TimeFormat { seconds, millis, iso, hour, date, month };

/// A field or a built-in value, as in `order.id`, `@arrivalTime+30d` or `time|date`.
struct SourceTerm {
  std::string name;
  bool is_built_in = false;
  /// It is marked with `?`, so no record need have it.
  bool may_be_missing = false;
  std::chrono::seconds later_by{};
  /// Set if the value is read as a time.
  std::optional<TimeFormat> format{};
};

/// One term, whose value keeps its type, or a template, which gives text. A constant is a template without a term.
struct ValueSource {
  /// Throws `Errc::invalid_argument`.
  static ValueSource parse(std::string_view text);
  /// For a name that is not in the notation, such as a key's own.
  static ValueSource field(const std::string& name) { return {name, {{.name = name}}}; }

  bool is_template() const { return !literals.empty(); }
  /// Whether it is one field or built-in value, taken as it is.
  bool is_plain() const { return !is_template() && !terms.front().format; }
  bool uses(std::string_view built_in) const;
  bool reads_a_time() const;
  /// The fields that some record should have.
  std::vector<std::string> expected_fields() const;

  std::string text;
  std::vector<SourceTerm> terms;
  /// Of a template: the text before each term, and after the last.
  std::vector<std::string> literals{};
};

/// The time in a field, which is ISO 8601 or a count of `unit` since 1970. Without a unit, the count must lie 10 to 300
/// years after 1970 in one of s, ms, us and ns. Throws `Errc::invalid_argument`, and calls the field `name`.
int64_t epoch_millis_in(const keys::Field& field, std::string_view name, std::optional<std::chrono::nanoseconds> unit);

/// Works out a source's value in one record at a time.
class SourceReader {
 public:
  /// Adds a slot to the finder for each field, which its SeenFields know by the field's path. The source must outlive
  /// this.
  SourceReader(const ValueSource& source, keys::FieldFinder& finder, std::optional<std::chrono::nanoseconds> time_unit);

  /// `found` is what the finder made of the record. The value is null if one of its fields is, or else absent if one
  /// is, and lasts until the next call. Throws `Errc::invalid_argument` for a field that does not suit its term.
  const keys::Field& read(std::span<const keys::Field* const> found, const SourceRecord& record);

  const ValueSource& source() const { return *source_; }
  /// Of the latest value: the first term that had none.
  const SourceTerm* lacking() const { return lacking_; }
  /// Of the latest value: whether it has terms, and each is an empty string.
  bool is_blank() const { return is_blank_; }
  /// For a key. A template would make a valid one of empty fields, and all such records would replace each other.
  void refuse_if_only_template_is_left(std::string_view key) const;

 private:
  const keys::Field& read_term(size_t index, std::span<const keys::Field* const> found, const SourceRecord& record);
  const keys::Field& hold_term(std::string text, keys::Field::Form form);

  const ValueSource* source_;
  std::optional<std::chrono::nanoseconds> time_unit_;
  /// By term. Unused for a built-in one.
  std::vector<size_t> slots_;

  const SourceTerm* lacking_ = nullptr;
  bool is_blank_ = false;
  // For values that are not in the record as they are.
  std::string term_text_, whole_text_;
  keys::Field term_, whole_;
};

}  // namespace tailrace::sinks
