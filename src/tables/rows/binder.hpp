#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tables/rows/row.hpp"
#include "tables/rows/sightings.hpp"

namespace tailrace::keys {

/// Makes `Device ID`, `deviceId` and `device_id` the same.
std::string loosen(std::string_view name);

/// A question mark after a column's source says that no row need have it.
inline bool may_be_missing(std::string_view source) { return source.ends_with('?'); }

/// Visits the outermost fields that are neither in `used` nor hold one that is, with their paths.
void for_each_unused(const Row& row, std::span<const Field* const> used,
                     const std::function<void(const std::string& path, const Field&)>& visit);

/// Finds wanted fields in rows, by names that need not match exactly. Rows mostly share a few shapes, so the search
/// is made once for each shape.
class Binder {
 public:
  /// `whole_path` forgives case and punctuation. `loose` also takes the last part of a path.
  enum class Fit { loose, whole_path, exact };

  Binder() = default;
  /// Binders that share their sightings judge a row alike, whichever of them saw the rows before it.
  explicit Binder(std::shared_ptr<Sightings> sightings) : sightings_(std::move(sightings)) {}

  /// Adds a slot, which takes the first of `names` that a row has. Returns its position.
  size_t want(std::vector<std::string> names, Fit fit = Fit::loose);
  /// Adds a slot for a column of a Keyspaces table. This is the one rule of the advisor and the sink:
  ///
  /// 1. The field whose whole path is `source`, or without that the column's name.
  /// 2. A null in place of an object that would have held that field. Only a dot in `source` shows such an object. In
  ///    a column's name any break between words does, until a row has had the field at the top.
  ///
  /// Without `source`, a nested field whose own name is the column's is its namesake. That is never the column's field,
  /// since no row can tell a meant `properties.mag` from a `customer.status` beside an absent `status`.
  size_t want_column(std::string column, std::string source = {});
  /// For estimates, which store nothing: a column without its field is given its namesake.
  void assume_namesakes() { assumes_namesakes_ = true; }
  const Sightings& sightings() const { return *sightings_; }

  /// One with the same slots, that has seen no row.
  Binder fresh() const;

  /// The field of each slot, or an absent one. Throws if two fields fit a slot equally well.
  std::span<const Field* const> bind(const Row& row);
  /// Whether the latest row had the slot's field, even an empty one.
  bool found(size_t slot) const { return values_[slot] != &absent; }
  /// The paths at which the slot has been found.
  const std::set<std::string>& sources(size_t slot) const { return slots_[slot].sources; }

  /// The dotted path of every field that is not inside an array.
  static std::vector<std::pair<std::string, const Field*>> paths(const Row& row);

 private:
  struct Slot {
    std::vector<std::string> names;
    Fit fit = Fit::loose;
    std::set<std::string> sources;
    /// Empty unless it came from `want_column`.
    std::string column;
    bool value_is_noted = false;
  };
  /// Where rows of one shape have a slot's field, by positions in `named_`.
  struct Place {
    size_t position = SIZE_MAX;
    /// Fields that stand in for it when they are null.
    std::vector<size_t> parents;
    bool is_namesake = false;
  };
  using Binding = std::vector<Place>;
  class Search;

  void describe(const Field& field);
  Binding search(const Row& row);

  static constexpr Field absent{};
  std::shared_ptr<Sightings> sightings_ = std::make_shared<Sightings>();
  /// That of the sightings from which the bindings were made.
  uint64_t version_ = 0;
  bool assumes_namesakes_ = false;
  std::vector<Slot> slots_;
  std::unordered_map<std::string, Binding> bindings_;
  const std::pair<const std::string, Binding>* latest_ = nullptr;
  std::string shape_;
  std::vector<const Field*> named_;
  std::vector<const Field*> values_;
};

}  // namespace tailrace::keys
