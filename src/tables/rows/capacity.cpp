#include "tables/rows/capacity.hpp"

#include <algorithm>
#include <cmath>

namespace tailrace::keys {

uint32_t shards_needed(double utilisation, double target_utilisation) {
  constexpr double rounding_error = 1e-9;  // 2.4 / 0.8 must give 3.
  return static_cast<uint32_t>(std::clamp(std::ceil((utilisation / target_utilisation) - rounding_error), 1.0, 1e9));
}

void append_key_part(std::string& key, std::string_view part) {
  key += static_cast<char>(part.size() >> 8);
  key += static_cast<char>(part.size());
  key += part;
  key += '\0';
}

std::string_view take_key_part(std::string_view& key) {
  const size_t size = (size_t{static_cast<uint8_t>(key[0])} << 8) | static_cast<uint8_t>(key[1]);
  const std::string_view part = key.substr(2, size);
  key.remove_prefix(size + 3);
  return part;
}

}  // namespace tailrace::keys
