// Rows of named fields, as the sinks and the partition-key advisor both see a record: parsing one (row.hpp), finding
// the field that belongs to each column (here), and what the row costs in a table (keyspaces_size.hpp, capacity.hpp).
// The two share this code so that the advisor predicts what a sink would really write.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tables/rows/element_path.hpp"
#include "tables/rows/row.hpp"
#include "tables/rows/seen_fields.hpp"

namespace tailrace::keys {

/// Drops case and punctuation, which makes `Device ID`, `deviceId` and `device_id` the same.
std::string normalize_name(std::string_view name);

/// A question mark after a column's source says that no row need have it.
inline bool may_be_missing(std::string_view source) { return source.ends_with('?'); }

/// Visits the outermost fields that are neither in `used` nor hold one that is, with their paths. It does not look
/// into arrays.
void for_each_unused(const Row& row, std::span<const Field* const> used,
                     const std::function<void(const std::string& path, const Field&)>& visit);

/// The dotted path of every field that is not inside an array.
using FieldPaths = std::vector<std::pair<std::string, const Field*>>;
FieldPaths field_paths(const Row& row);

/// How closely a field must match a wanted name. All but `exact` ignore case and punctuation.
enum class NameMatch { path_or_last_part, whole_path, exact };

/// Finds wanted fields in rows, by names that need not match exactly. Each wanted field has a numbered slot. Rows
/// mostly share a few shapes (the same names in the same order), so the search is made once for each shape.
class FieldFinder {
 public:
  /// Those that share `seen_fields` judge a row alike, whichever of them saw the rows before it.
  explicit FieldFinder(std::shared_ptr<SeenFields> seen_fields = std::make_shared<SeenFields>())
      : seen_fields_(std::move(seen_fields)) {}

  /// Adds a slot, which takes the first of `names` that a row has. Returns its number. A single name may be an
  /// ElementPath.
  size_t add_slot(std::vector<std::string> names, NameMatch match = NameMatch::path_or_last_part);
  /// Adds a slot for a table's column, by the rule that the advisor and the sinks share. The slot takes:
  ///
  /// 1. The field whose whole path is `source`, or without a source the column's name.
  /// 2. A null that stands where an object would have held that field: `"user": null` for `user.id`. In `source`, only
  ///    a dot marks such an object. In a column's name any break between words does, as in `user_id`, until some row
  ///    has had the field at its top level.
  ///
  /// Without `source`, a nested field whose own name is the column's is called its namesake. It is noted, and not
  /// taken: `properties.mag` may be meant for the column `mag`, but `customer.status` is not for an absent `status`.
  size_t add_column_slot(std::string column, std::string source = {});
  /// For estimates, which store nothing: a column without its field is given its namesake.
  void assume_namesakes() { assumes_namesakes_ = true; }
  const SeenFields& seen_fields() const { return *seen_fields_; }

  /// A copy that has seen no row.
  FieldFinder with_same_slots() const;

  /// The field of each slot, or an absent one. Throws if two fields fit a slot equally well.
  /// With `is_exact`, only a field's very path will do, whatever its slot allows.
  std::span<const Field* const> find_in(const Row& row, bool is_exact = false);
  /// Whether the latest row had the slot's field, even an empty one.
  bool found(size_t slot) const { return values_[slot] != &absent; }
  /// The first few paths at which the slot has been found.
  const std::set<std::string>& sources(size_t slot) const { return slots_[slot].sources; }

 private:
  struct Slot {
    std::vector<std::string> names;
    NameMatch match = NameMatch::path_or_last_part;
    std::set<std::string> sources;
    /// Empty unless it came from `add_column_slot`.
    std::string column;
    bool value_is_noted = false;
    std::optional<ElementPath> element{};
  };
  /// Where rows of one shape have a slot's field, by positions in `fields_`.
  struct Location {
    size_t position = SIZE_MAX;
    /// Fields that stand in for it when they are null.
    std::vector<size_t> parents;
    bool is_namesake = false;
    /// The position is that of an array, and the slot's field is somewhere within it.
    bool is_array = false;
  };
  using Locations = std::vector<Location>;  ///< By slot.
  /// A field that is not inside an array, and its position in `Row::fields`.
  struct PlacedField {
    size_t position;
    std::string name;
    Field::Form form;
    uint32_t descendants;
  };
  struct Shape {
    Locations locations;
    // Of the first row that had it.
    bool is_exact = false;
    size_t field_count = 0;
    std::vector<PlacedField> fields;
  };
  class NameIndex;

  /// If the row is laid out just as the first of the latest shape was, this sets `fields_`, and no more is needed.
  bool repeats_latest_shape(const Row& row, bool is_exact);
  /// Sets `latest_` and `fields_`.
  void look_up_shape(const Row& row, bool is_exact);
  void add_to_shape(const Field& field);
  const Field* field_at(const Location& location, const Slot& slot) const;
  Locations search(const Row& row, bool is_exact);

  static constexpr Field absent{};
  std::shared_ptr<SeenFields> seen_fields_;
  bool assumes_namesakes_ = false;
  std::vector<Slot> slots_;

  std::unordered_map<std::string, Shape> by_shape_;
  /// A search depends on what earlier rows have shown, so `by_shape_` is dropped when that changes.
  uint64_t searched_at_version_ = 0;

  // Of the latest row.
  const Shape* latest_ = nullptr;
  std::string shape_;
  std::vector<const Field*> fields_;  ///< In the order of `field_paths`.
  std::vector<const Field*> values_;
};

}  // namespace tailrace::keys
