#include "aws/cbor.hpp"

#include <bit>
#include <cstring>

#include "tailrace/error.hpp"

namespace tailrace::aws {

void CborReader::malformed(std::string_view why) {
  throw Error(Errc::corrupt_data, "a reply in CBOR cannot be read: " + std::string(why));
}

int64_t CborReader::integer() {
  const bool is_negative = CborType(peek() >> 5) == CborType::negative;
  const uint64_t argument = argument_of(is_negative ? CborType::negative : CborType::natural);
  if (!std::in_range<int64_t>(argument)) malformed("a number is too large");
  return is_negative ? -1 - static_cast<int64_t>(argument) : static_cast<int64_t>(argument);
}

std::string_view CborReader::join_pieces(CborType type) {
  char* const start = next_;
  size_t size = 0;
  while (!take_if(cbor_byte::stop)) {
    const std::string_view piece = take(argument_of(type));
    std::memmove(start + size, piece.data(), piece.size());
    size += piece.size();
  }
  return {start, size};
}

std::string CborReader::as_json() {
  JsonWriter out;
  copy_item(out, 0);
  return out.take();
}

void CborReader::copy_item(JsonWriter& out, int depth) {
  constexpr int max_depth = 32;
  constexpr uint8_t no = 0xf4;
  constexpr uint8_t yes = 0xf5;
  if (depth > max_depth) malformed("it is nested too deeply");
  const uint8_t first = peek();
  switch (const auto type = CborType(first >> 5)) {
    case CborType::natural:
    case CborType::negative:
      out.value(integer());
      return;
    case CborType::bytes:
      out.base64(bytes());
      return;
    case CborType::text:
      out.value(text());
      return;
    case CborType::array:
      out.begin_array();
      for_each_element([&] { copy_item(out, depth + 1); });
      out.end_array();
      return;
    case CborType::map:
      out.begin_object();
      for_each_member([&](std::string_view name) { copy_item(out.key(name), depth + 1); });
      out.end_object();
      return;
    case CborType::tag:
      argument_of(type);
      return copy_item(out, depth + 1);
    case CborType::simple:
      argument_of(type);
      out.value(first == yes || first == no ? std::optional(first == yes) : std::nullopt);
  }
}

CborWriter& CborWriter::begin_object() {
  out_ += '\xbf';  // A map that lasts until a stop byte, as the Java SDK writes it.
  return *this;
}

CborWriter& CborWriter::end_object() {
  out_ += static_cast<char>(cbor_byte::stop);
  return *this;
}

CborWriter& CborWriter::value(std::string_view text) {
  write_head(CborType::text, text.size());
  out_ += text;
  return *this;
}

CborWriter& CborWriter::value(int64_t number) {
  write_head(number < 0 ? CborType::negative : CborType::natural, static_cast<uint64_t>(number < 0 ? ~number : number));
  return *this;
}

CborWriter& CborWriter::value(WallTime time) {
  out_ += static_cast<char>(cbor_byte::time_tag);
  return value(epoch_millis(time));
}

void CborWriter::write_head(CborType type, uint64_t argument) {
  const unsigned type_bits = static_cast<unsigned>(type) << 5;
  if (argument < cbor_byte::one_byte_follows) {
    out_ += static_cast<char>(type_bits | argument);
    return;
  }
  const unsigned size = std::bit_ceil(static_cast<unsigned>(std::bit_width(argument) + 7) / 8);
  out_ += static_cast<char>(type_bits | (cbor_byte::one_byte_follows + static_cast<unsigned>(std::countr_zero(size))));
  for (unsigned left = size; left-- > 0;) out_ += static_cast<char>(argument >> (8 * left));
}

}  // namespace tailrace::aws
