#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// A path that leads into an array: `items[0].sku`, which can also be written `items.0.sku`. `[-1]` is the last
/// element. Rows of one shape differ in their arrays, so this part of a path is followed anew in each row.
struct ElementPath {
  /// Nothing if the path has no index.
  static std::optional<ElementPath> parse(std::string_view path);

  /// From the field at `array`. A null on the way stands for what it would have held. Returns no field if the path
  /// leads nowhere, and throws if two members fit a name equally well.
  const Field* follow(const Field& start) const;

  /// What comes before the first index.
  std::string array;
  /// That index, and each index or name after it.
  std::vector<std::string> steps;
};

}  // namespace tailrace::keys
