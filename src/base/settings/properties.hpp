#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

struct Property {
  std::string key;
  std::string value;
  /// Where it begins, from 1.
  size_t line = 0;
  /// For one that is from no file: the flag or the environment variable that gave it.
  std::string origin{};

  bool operator==(const Property&) const = default;
};

/// Reads the format of `java.util.Properties` from UTF-8. Unlike Java, it drops the spaces after a
/// value and no-break spaces around one. Throws `Errc::invalid_argument`, naming the line.
std::vector<Property> parse_properties(std::string_view text);

/// Drops a byte-order mark, and refuses a file over 1 MiB.
std::vector<Property> read_properties(const std::string& path);

}  // namespace tailrace
