#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/json.hpp"

namespace tailrace {

void JsonWriter::separate() {
  if (!out_.empty() && out_.back() != '{' && out_.back() != '[' && out_.back() != ':') out_ += ',';
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ += ':';
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  const auto needs_escape = [](char c) { return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\'; };
  open('"');
  while (true) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out_ += text.substr(0, plain);
    if (plain == text.size()) return close('"');
    const char special = text[plain];
    out_ += special < 0x20 ? fmt::format("\\u{:04x}", static_cast<int>(special)) : std::string{'\\', special};
    text.remove_prefix(plain + 1);
  }
}

JsonWriter& JsonWriter::value(double number) { return raw(std::isfinite(number) ? fmt::to_string(number) : "null"); }

JsonWriter& JsonWriter::base64(std::string_view bytes) {
  open('"');
  append_base64(out_, bytes);
  return close('"');
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  return *this;
}

}  // namespace tailrace
