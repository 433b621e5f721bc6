// Translates between the JSON that the fakes speak and Kinesis's CBOR. It uses AWS's library, and none of our own CBOR.
#pragma once

#include <string>
#include <string_view>

namespace tailrace::simulation {

struct CborStyle {
  /// Whether maps and arrays state their length, or last until a stop byte.
  bool counted = false;
  /// If set, longer strings are written in pieces of this size.
  size_t piece_bytes = 0;
  /// As emulators do it, wrongly.
  bool data_as_base64 = false;
};

std::string reply_to_cbor(std::string_view json, const CborStyle& style = {});
/// Throws a Refusal unless it is a map of strings, counts, times and such maps.
std::string request_from_cbor(std::string_view cbor);

}  // namespace tailrace::simulation
