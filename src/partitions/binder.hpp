#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "partitions/row.hpp"

namespace tailrace::keys {

/// Finds wanted fields in rows, by names that need not match exactly. Rows mostly share a few shapes, so the search
/// is made once for each shape.
class Binder {
 public:
  /// `whole_path` forgives case and punctuation. `loose` also takes the last part of a path.
  enum class Fit { loose, whole_path, exact };

  /// Adds a slot, which takes the first of `names` that a row has. Returns its position.
  size_t want(std::vector<std::string> names, Fit fit = Fit::loose);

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
  };
  /// For each slot, a position in `named_`.
  using Binding = std::vector<size_t>;

  void describe(const Field& field);
  Binding search(const Row& row);

  static constexpr Field absent{};
  std::vector<Slot> slots_;
  std::unordered_map<std::string, Binding> bindings_;
  const std::pair<const std::string, Binding>* latest_ = nullptr;
  std::string shape_;
  std::vector<const Field*> named_;
  std::vector<const Field*> values_;
};

}  // namespace tailrace::keys
