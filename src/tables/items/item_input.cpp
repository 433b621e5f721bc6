// Reads items from JSON as people write it, for tailrace/item_json.hpp.
#include <algorithm>
#include <istream>

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/item_size.hpp"
#include "base/text.hpp"
#include "tables/items/packed_attributes.hpp"
#include "tailrace/item_json.hpp"

namespace tailrace::items {
namespace {

/// Room for 256 MiB in base64.
constexpr size_t max_json_bytes = size_t{384} << 20;
/// An item over that limit more likely lacks a closing brace. Parsing this much of it shows where.
constexpr size_t parsed_bytes_of_oversized = size_t{1} << 20;
constexpr size_t input_piece_bytes = size_t{64} << 10;
constexpr size_t most_measured_attributes = 100;
constexpr std::string_view json_space = " \t\r\n";

/// Finds where an object ends, far more quickly than parsing it would. It leaves what is wrong to the parser.
struct ObjectScanner {
  /// Returns how many of these next bytes belong to the object.
  size_t scan(std::string_view bytes) {
    const char* next = bytes.data();
    for (const char* const end = next + bytes.size(); next != end && !ended;) {
      const char byte = *next++;
      if (in_string) {
        in_string = escaped || byte != '"';
        escaped = !escaped && byte == '\\';
        ended = byte == '\n';
      } else if (byte == ',') {
        has_several_members |= depth == 1;
      } else if (byte == '"') {
        in_string = true;
      } else if (byte == '{' || byte == '[') {
        ++depth;
      } else if (byte == '}' || byte == ']') {
        ended = --depth == 0;
      }
    }
    return static_cast<size_t>(next - bytes.data());
  }

  size_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  bool ended = false;
  bool has_several_members = false;
};

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(json_space), text.size()));
}

bool take_token(std::string_view& text, std::string_view token) {
  text = without_leading_space(text);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

/// The item inside `{"Item": {...}}`, as `aws dynamodb get-item` and exports to S3 wrap it. An attribute can have that
/// name too.
std::optional<std::string_view> wrapped_item(std::string_view text) {
  if (!take_token(text, "{") || !take_token(text, R"("Item")") || !take_token(text, ":")) return std::nullopt;
  text = without_leading_space(text);
  if (!text.starts_with('{')) return std::nullopt;
  ObjectScanner scanner;
  const std::string_view inner = text.substr(0, scanner.scan(text));
  if (trim(text.substr(inner.size())) != "}") return std::nullopt;
  std::string_view name = inner.substr(1);
  const bool is_value = !scanner.has_several_members && take_token(name, "\"") &&
                        std::ranges::contains(dynamodb::type_names, name.substr(0, name.find('"')));
  return is_value ? std::nullopt : std::optional(inner);
}

/// Removes from `text` what it has read, also when it throws.
void read_object(std::string_view& text, JsonStyle style, ValueListener& listener) {
  if (style == JsonStyle::plain) return read_events(text, JsonForm::plain_item, listener);
  while (const std::optional<std::string_view> inner = wrapped_item(text)) text = *inner;
  read_events(text, JsonForm::typed_item, listener);
}

/// Takes one item's text at a time from a stream, and waits for no more of it than that.
class ItemStream {
 public:
  ItemStream(std::istream& input, JsonStyle style, std::optional<size_t> max_bytes)
      : input_(*input.rdbuf()), style_(style), max_bytes_(max_bytes) {}

  void read_all(const std::function<void(PackedAttributes)>& on_item) {
    try {
      while (has_more_after_space()) {
        if (rest().starts_with('[')) {
          read_array(on_item);
        } else {
          on_item(read_item());
        }
      }
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("line {}: {}", line_, error.cause()), error.remedy(), error.service_code());
    }
  }

 private:
  std::string_view rest() const { return std::string_view(buffer_).substr(start_); }

  void advance(size_t bytes) {
    line_ += static_cast<size_t>(std::ranges::count(rest().substr(0, bytes), '\n'));
    start_ += bytes;
  }

  /// Reads what the stream has ready, and waits only if that is nothing. Returns how many bytes, which is 0 at its end.
  size_t fill() {
    buffer_.erase(0, std::exchange(start_, 0));
    if (input_.sgetc() == std::streambuf::traits_type::eof()) return 0;
    const size_t kept = buffer_.size();
    const auto wanted = std::clamp<std::streamsize>(input_.in_avail(), 1, input_piece_bytes);
    buffer_.resize(kept + static_cast<size_t>(wanted));
    buffer_.resize(kept + static_cast<size_t>(input_.sgetn(&buffer_[kept], wanted)));
    return buffer_.size() - kept;
  }

  static Error too_much_json() {
    return {Errc::limit_exceeded, "an item takes more than 384 MiB of JSON", "stream its largest value"};
  }

  /// Skips white space, and byte-order marks too, since files get joined.
  bool has_more_after_space() {
    for (size_t skipped = 0; skipped <= max_json_bytes;) {
      const size_t count = rest().size() - without_leading_space(without_byte_order_mark(rest())).size();
      advance(count);
      skipped += count;
      const bool may_be_mark = rest().size() < 3 && rest().starts_with('\xef');
      const bool needs_more = rest().empty() || may_be_mark;
      if (count == 0 && (!needs_more || fill() == 0)) return !rest().empty();
    }
    throw too_much_json();
  }

  bool take(char punctuation) {
    if (!has_more_after_space()) throw Error(Errc::invalid_argument, "not JSON: the input ends inside an array");
    if (!rest().starts_with(punctuation)) return false;
    advance(1);
    return true;
  }

  void read_array(const std::function<void(PackedAttributes)>& on_item) {
    advance(1);
    if (take(']')) return;
    do {
      has_more_after_space();
      on_item(read_item());
    } while (take(','));
    if (!take(']')) throw Error(Errc::invalid_argument, "not JSON: an item in an array must be followed by ',' or ']'");
  }

  /// Buffers the object that comes next, and returns its length.
  size_t buffer_object() {
    // The parser refuses anything else at its first value.
    if (!rest().starts_with('{')) {
      while (!rest().contains('\n') && rest().size() < input_piece_bytes && fill() > 0) {
      }
      return rest().size();
    }
    ObjectScanner scanner;
    size_t length = scanner.scan(rest());
    while (!scanner.ended && length <= max_json_bytes && fill() > 0) length += scanner.scan(rest().substr(length));
    return length;
  }

  PackedAttributes read_item() {
    const size_t length = buffer_object();
    const bool is_oversized = length > max_json_bytes;
    std::string_view text = rest().substr(0, is_oversized ? parsed_bytes_of_oversized : length);
    try {
      PackedAttributes item =
          pack_events(max_bytes_, [&](ValueListener& packer) { read_object(text, style_, packer); });
      advance(length);
      if (length > input_piece_bytes) buffer_.erase(0, std::exchange(start_, 0)).shrink_to_fit();
      return item;
    } catch (const Error&) {
      if (is_oversized && text.empty()) throw too_much_json();
      advance(static_cast<size_t>(text.data() - rest().data()));
      throw;
    }
  }

  std::streambuf& input_;
  JsonStyle style_;
  std::optional<size_t> max_bytes_;
  std::string buffer_;
  size_t start_ = 0;
  size_t line_ = 1;
};

}  // namespace
}  // namespace tailrace::items

namespace tailrace {

void read_items(std::istream& input, JsonStyle style, size_t max_bytes,
                const std::function<void(PackedItem)>& on_item) {
  items::ItemStream(input, style, max_bytes).read_all([&on_item](items::PackedAttributes item) {
    on_item(PackedItem(PackedItem::State{std::move(item)}));
  });
}

void measure_items(std::istream& input, JsonStyle style, const std::function<void(const ItemSize&)>& on_size) {
  using Attribute = items::PackedAttributes::Attribute;
  items::ItemStream(input, style, std::nullopt).read_all([&on_size](const items::PackedAttributes& item) {
    std::vector<Attribute> largest(std::min(item.attributes().size(), items::most_measured_attributes));
    std::ranges::partial_sort_copy(item.attributes(), largest, items::is_larger);
    const size_t bytes = item.size();
    ItemSize size{bytes, dynamodb::write_units(bytes), dynamodb::read_units(bytes)};
    for (const Attribute& each : largest) size.attributes.push_back({std::string(each.name), each.size});
    on_size(size);
  });
}

Item parse_item(std::string_view text, JsonStyle style) {
  items::TreeBuilder builder;
  items::read_object(text, style, builder);
  if (!trim(text).empty()) throw Error(Errc::invalid_argument, "something follows the JSON object");
  return std::get<Item>(std::move(builder.take().variant()));
}

}  // namespace tailrace
