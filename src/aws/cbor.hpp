// CBOR (RFC 8949), which Kinesis speaks beside JSON. The reader is our own because it runs for every record: the one in
// aws-c-common takes 90 ns for a record, which is a third of what it costs to download a kilobyte.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/json.hpp"
#include "base/time.hpp"

namespace tailrace::aws {

inline constexpr std::string_view cbor_content_type = "application/x-amz-cbor-1.1";

enum class CborType : uint8_t { natural, negative, bytes, text, array, map, tag, simple };

/// Every reply is a map or an object, and the first byte of one cannot begin the other.
inline bool is_cbor(std::string_view reply) {
  return !reply.empty() && CborType(static_cast<uint8_t>(reply.front()) >> 5) == CborType::map;
}

// An item's first byte has its type in the high three bits. The low five hold its argument, or say that the argument
// follows in 1, 2, 4 or 8 bytes, or that the item lasts until a stop byte.
namespace cbor_byte {
inline constexpr uint8_t low_bits = 0x1f;
inline constexpr uint8_t one_byte_follows = 24;
inline constexpr uint8_t eight_bytes_follow = 27;
inline constexpr uint8_t until_stop = 31;
inline constexpr uint8_t time_tag = 0xc1;
inline constexpr uint8_t null = 0xf6;
inline constexpr uint8_t stop = 0xff;
}  // namespace cbor_byte

/// Reads items in their order, and gives strings as views into the buffer. It throws `Errc::corrupt_data` for an item
/// that is malformed, or of another type than was asked for.
class CborReader {
 public:
  /// A string that came in pieces is joined in place, so the buffer may change.
  explicit CborReader(std::span<char> buffer) : next_(buffer.data()), end_(buffer.data() + buffer.size()) {}

  size_t bytes_left() const { return static_cast<size_t>(end_ - next_); }

  /// Moves on only if the next item is null.
  bool take_null() { return take_if(cbor_byte::null); }
  std::string_view text() { return string_of(CborType::text); }
  std::string_view bytes() { return string_of(CborType::bytes); }
  int64_t integer();
  /// AWS counts milliseconds, though the tag that it puts before them stands for seconds.
  WallTime time() {
    take_if(cbor_byte::time_tag);
    return from_epoch_millis(integer());
  }

  /// Calls `read_element`, which must read one item, for each element.
  void for_each_element(auto read_element) { for_each_in(CborType::array, read_element); }
  /// Calls `read_value` with the name of each member that is not null. It must read one item.
  void for_each_member(auto read_value) {
    for_each_in(CborType::map, [&] {
      if (const std::string_view name = text(); !take_null()) read_value(name);
    });
  }

  /// Any item, nested at most 32 deep. Bytes become base64, tags are left out, and fractions become null.
  std::string as_json();
  void skip() { as_json(); }

 private:
  [[noreturn]] static void malformed(std::string_view why);

  uint8_t peek() const {
    if (next_ == end_) malformed("it is cut short");
    return static_cast<uint8_t>(*next_);
  }
  bool take_if(uint8_t first_byte) {
    if (peek() != first_byte) return false;
    ++next_;
    return true;
  }
  bool take_if_open_ended(CborType type) { return take_if(std::to_underlying(type) << 5 | cbor_byte::until_stop); }
  std::string_view take(uint64_t count) {
    if (count > bytes_left()) malformed("it is cut short");
    return {std::exchange(next_, next_ + count), count};
  }

  /// A number's value, or the length of anything else.
  [[gnu::always_inline]] uint64_t argument_of(CborType type) {
    const uint8_t first = peek();
    if (CborType(first >> 5) != type) malformed("an item has the wrong type");
    ++next_;
    const uint8_t low = first & cbor_byte::low_bits;
    if (low < cbor_byte::one_byte_follows) return low;
    if (low > cbor_byte::eight_bytes_follow) malformed("an item has no length");
    uint64_t argument = 0;
    for (const char byte : take(1U << (low - cbor_byte::one_byte_follows)))
      argument = argument << 8 | static_cast<uint8_t>(byte);
    return argument;
  }

  [[gnu::always_inline]] std::string_view string_of(CborType type) {
    return take_if_open_ended(type) ? join_pieces(type) : take(argument_of(type));
  }

  void for_each_in(CborType type, auto read_one) {
    const bool is_open_ended = take_if_open_ended(type);
    for (uint64_t left = is_open_ended ? 0 : argument_of(type); is_open_ended ? !take_if(cbor_byte::stop) : left-- > 0;)
      read_one();
  }

  std::string_view join_pieces(CborType type);
  void copy_item(JsonWriter& out, int depth);

  char* next_;
  char* end_;
};

/// Writes a request, with the same calls as a JsonWriter.
class CborWriter {
 public:
  CborWriter& begin_object();
  CborWriter& end_object();
  CborWriter& key(std::string_view name) { return value(name); }

  CborWriter& value(std::string_view text);
  CborWriter& value(int64_t number);
  CborWriter& value(WallTime time);
  CborWriter& member(std::string_view name, const auto& content) { return key(name).value(content); }

  std::string take() { return std::exchange(out_, {}); }

 private:
  void write_head(CborType type, uint64_t argument);

  std::string out_;
};

}  // namespace tailrace::aws
