#include "aws/cql/composite.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "aws/cql/value.hpp"
#include "base/decimal.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

bool is_collection(Kind kind) { return kind == Kind::list || kind == Kind::set || kind == Kind::map; }

size_t parts_per_element(Kind kind) { return kind == Kind::map ? 2 : 1; }

bool is_number(Kind kind) {
  using enum Kind;
  return is_fixed_integer(kind) || kind == varint || kind == decimal || kind == float32 || kind == float64;
}

/// Cassandra lets a value of any type be empty, and most readers take that for null.
bool is_null(Kind kind, CellView cell) {
  return !cell || (cell->empty() && kind != Kind::text && kind != Kind::ascii && kind != Kind::blob);
}

/// Version 1 sorts by its time, whose parts are stored lowest first. Only a timeuuid has its last bytes signed.
auto uuid_order(Kind kind, std::string_view bytes) {
  WireReader in(bytes);
  const auto high = in.integer<uint64_t>();
  const auto low = in.integer<uint64_t>();
  const uint64_t version = (high >> 12) & 0xf;
  const uint64_t time = (high << 48) | ((high << 16) & 0xffff'0000'0000) | (high >> 32);
  return std::tuple(version, version == 1 ? time : high, kind == Kind::timeuuid ? low ^ 0x8080'8080'8080'8080 : low);
}

std::strong_ordering compare_scalars(Kind kind, std::string_view left, std::string_view right) {
  const auto by = [&](auto key) { return std::strong_order(key(left), key(right)); };
  if (is_fixed_integer(kind) || kind == Kind::timestamp)
    return by([](std::string_view bytes) { return std::pair(static_cast<int8_t>(bytes.front()), bytes); });
  switch (kind) {
    case Kind::varint:
    case Kind::decimal:
      return by([kind](std::string_view bytes) { return Decimal::parse(decode(kind, bytes)); });
    case Kind::float32:
      return by([](std::string_view bytes) { return std::bit_cast<float>(WireReader(bytes).integer<uint32_t>()); });
    case Kind::float64:
      return by([](std::string_view bytes) { return std::bit_cast<double>(WireReader(bytes).integer<uint64_t>()); });
    case Kind::uuid:
    case Kind::timeuuid:
      return by([kind](std::string_view bytes) { return uuid_order(kind, bytes); });
    default:
      return left <=> right;
  }
}

std::vector<Cell> sorted_without_duplicates(const Type& type, std::vector<Cell> parts) {
  const size_t width = parts_per_element(type.kind);
  std::vector<size_t> elements(parts.size() / width);
  std::ranges::iota(elements, size_t{0});
  const auto less = [&](size_t left, size_t right) {
    return std::is_lt(compare(type.arguments.front(), parts[left * width], parts[right * width]));
  };
  std::ranges::stable_sort(elements, less);
  std::vector<Cell> ordered;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i + 1 < elements.size() && !less(elements[i], elements[i + 1])) continue;
    for (size_t part = 0; part < width; ++part) ordered.push_back(std::move(parts[(elements[i] * width) + part]));
  }
  return ordered;
}

void write_scalar(JsonWriter& out, Kind kind, std::string_view bytes) {
  const std::string text = decode(kind, bytes);
  const bool bare = kind == Kind::boolean || (is_number(kind) && Decimal::parse(text));
  bare ? out.raw(text) : out.value(to_valid_utf8(text));
}

}  // namespace

const Type& part_type(const Type& outer, size_t position) {
  return outer.arguments.at(position % outer.arguments.size());
}

std::string pack(const Type& type, std::vector<Cell> parts) {
  if (type.kind == Kind::set || type.kind == Kind::map) parts = sorted_without_duplicates(type, std::move(parts));
  std::string bytes;
  if (is_collection(type.kind)) append(bytes, static_cast<int32_t>(parts.size() / parts_per_element(type.kind)));
  for (const Cell& part : parts) {
    if (type.kind == Kind::vector) {
      bytes += part.value_or("");
    } else {
      append_cell(bytes, part);
    }
  }
  return bytes;
}

std::vector<CellView> unpack(const Type& type, std::string_view bytes) {
  WireReader in(bytes);
  std::vector<CellView> parts;
  if (is_collection(type.kind)) {
    for (size_t left = in.integer<uint32_t>() * parts_per_element(type.kind); left > 0; --left)
      parts.push_back(in.cell());
  } else if (type.kind == Kind::vector) {
    while (in.left() > 0) parts.emplace_back(in.take(sizeof(float)));
  } else {
    // A value that was written before its type gained a field ends early.
    while (in.left() > 0 && parts.size() < type.arguments.size()) parts.push_back(in.cell());
  }
  return parts;
}

std::strong_ordering compare(const Type& type, CellView left, CellView right) {
  if (!left || !right) return left.has_value() <=> right.has_value();
  if (left->empty() || right->empty()) return left->size() <=> right->size();
  if (is_scalar(type.kind)) return compare_scalars(type.kind, *left, *right);
  const std::vector<CellView> ours = unpack(type, *left);
  const std::vector<CellView> theirs = unpack(type, *right);
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (const auto order = compare(part_type(type, i), ours[i], theirs[i]); std::is_neq(order)) return order;
  }
  return ours.size() <=> theirs.size();
}

void write_json(JsonWriter& out, const Type& type, CellView cell) {
  if (is_null(type.kind, cell)) {
    out.raw("null");
    return;
  }
  if (is_scalar(type.kind)) return write_scalar(out, type.kind, *cell);
  const std::vector<CellView> parts = unpack(type, *cell);
  const bool is_object = type.kind == Kind::map || type.kind == Kind::user_defined;
  is_object ? out.begin_object() : out.begin_array();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (type.kind == Kind::user_defined) out.key(type.field_names.at(i));
    if (type.kind == Kind::map) out.key(spell(type.arguments.front(), parts[i++]));
    write_json(out, part_type(type, i), parts[i]);
  }
  is_object ? out.end_object() : out.end_array();
}

std::string spell(const Type& type, CellView cell) {
  if (is_scalar(type.kind) && !is_null(type.kind, cell)) return to_valid_utf8(decode(type.kind, *cell));
  JsonWriter out;
  write_json(out, type, cell);
  std::string text = out.take();
  // A key's text is escaped again at each level, so keys within keys could double it many times over.
  if (cell && text.size() > (64 << 10) + (256 * cell->size())) malformed("map keys that are nested too deep");
  return text;
}

}  // namespace tailrace::cql
