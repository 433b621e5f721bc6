#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"

/// The notation of the native protocol: big-endian integers, and bytes after their length.
namespace tailrace::cql {

/// An encoded value, or null.
using Cell = std::optional<std::string>;
using CellView = std::optional<std::string_view>;

[[noreturn]] inline void malformed(const std::string& what) {
  throw Error(Errc::corrupt_data, "a CQL reply has " + what);
}

template <std::integral Integer>
void append(std::string& out, Integer value) {
  for (size_t byte = sizeof value; byte-- > 0;) out += static_cast<char>(value >> (8 * byte));
}

/// At most 65,535 bytes.
inline void append_short_bytes(std::string& out, std::string_view bytes) {
  append(out, static_cast<uint16_t>(bytes.size()));
  out += bytes;
}

inline void append_cell(std::string& out, CellView cell) {
  append(out, cell ? static_cast<int32_t>(cell->size()) : -1);
  if (cell) out += *cell;
}

/// Throws `Errc::corrupt_data` rather than read past the end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  size_t left() const { return rest_.size(); }

  std::string_view take(size_t count) {
    if (count > rest_.size()) malformed("a length that reaches past its end");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::integral Integer>
  Integer integer() {
    uint64_t value = 0;
    for (const char byte : take(sizeof(Integer))) value = (value << 8) | static_cast<uint8_t>(byte);
    return static_cast<Integer>(value);
  }

  std::string_view short_bytes() { return take(integer<uint16_t>()); }

  CellView cell() {
    const auto size = integer<int32_t>();
    return size < 0 ? std::nullopt : CellView(take(static_cast<size_t>(size)));
  }

 private:
  std::string_view rest_;
};

}  // namespace tailrace::cql
