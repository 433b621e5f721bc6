#include "tables/items/packed_item.hpp"

#include <algorithm>

#include "aws/dynamodb/item_size.hpp"
#include "tables/items/value_events.hpp"

namespace tailrace::items {
namespace {

constexpr size_t least_large_value_bytes = size_t{4} << 10;
constexpr size_t least_block_bytes = 256;
constexpr size_t most_block_bytes = size_t{256} << 10;

}  // namespace

PackedItem::PackedItem(Item item) {
  for (auto& [name, value] : item) {
    const size_t size = dynamodb::attribute_size(name, value);
    add(name, std::move(value), size);
  }
}

std::string_view PackedItem::keep(std::string_view bytes) {
  const size_t last_capacity = shared_blocks_.empty() ? 0 : shared_blocks_.back().capacity();
  if (shared_blocks_.empty() || last_capacity - shared_blocks_.back().size() < bytes.size()) {
    const size_t grown = std::clamp(2 * last_capacity, least_block_bytes, most_block_bytes);
    shared_blocks_.emplace_back().reserve(std::max(grown, bytes.size()));
  }
  std::string& block = shared_blocks_.back();
  block += bytes;
  return std::string_view(block).substr(block.size() - bytes.size());
}

void PackedItem::add(std::string_view name, Encoding encoding, std::string bytes, size_t size) {
  Attribute attribute{keep(name), {}, static_cast<uint32_t>(std::min<size_t>(size, UINT32_MAX)), encoding};
  if (bytes.size() < least_large_value_bytes) {
    attribute.bytes = keep(bytes);
  } else {
    const char* address = bytes.data();
    attribute.bytes = large_values_[address] = std::move(bytes);
  }
  attributes_.push_back(attribute);
}

void PackedItem::add(std::string_view name, AttributeValue value, size_t size) {
  if (auto* text = std::get_if<std::string>(&value.variant())) return add(name, Encoding::text, std::move(*text), size);
  if (auto* binary = std::get_if<AttributeValue::Binary>(&value.variant()))
    return add(name, Encoding::binary, std::move(binary->bytes), size);
  add(name, Encoding::json, typed_json(value), size);
}

void PackedItem::sort() {
  if (!std::ranges::is_sorted(attributes_, {}, &Attribute::name)) std::ranges::sort(attributes_, {}, &Attribute::name);
  const auto repeated = std::ranges::adjacent_find(attributes_, {}, &Attribute::name);
  if (repeated != attributes_.end()) refuse_repeated_name(repeated->name);
}

void PackedItem::merge(PackedItem other) {
  other.erase_if([this](const Attribute& each) { return find(each.name) != nullptr; });
  if (other.attributes_.size() > attributes_.size()) attributes_.swap(other.attributes_);
  attributes_.insert(attributes_.end(), other.attributes_.begin(), other.attributes_.end());
  shared_blocks_.splice(shared_blocks_.begin(), other.shared_blocks_);
  large_values_.merge(other.large_values_);
  sort();
}

const PackedItem::Attribute* PackedItem::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(attributes_, name, {}, &Attribute::name);
  return found != attributes_.end() && found->name == name ? &*found : nullptr;
}

size_t PackedItem::size() const {
  size_t total = 0;
  for (const Attribute& each : attributes_) total += each.size;
  return total;
}

Item PackedItem::unpack_only(std::initializer_list<std::string_view> names) const {
  Item item;
  for (const std::string_view name : names) {
    const Attribute* found = find(name);
    if (found == nullptr) continue;
    const bool is_huge_tree = found->encoding == Encoding::json && found->size > dynamodb::max_item_bytes;
    item.emplace(name, is_huge_tree ? AttributeValue() : unpack(*found));
  }
  return item;
}

Item PackedItem::take() {
  Item item;
  for (const Attribute& each : attributes_) {
    auto large = large_values_.extract(each.bytes.data());
    item.emplace_hint(item.end(), each.name, large ? decode(each.encoding, std::move(large.mapped())) : unpack(each));
  }
  *this = {};
  return item;
}

AttributeValue unpack(const PackedItem::Attribute& attribute) {
  return decode(attribute.encoding, std::string(attribute.bytes));
}

void write_typed(JsonWriter& out, const PackedItem::Attribute& attribute) {
  if (attribute.encoding == Encoding::json) {
    out.raw(attribute.bytes);
  } else if (attribute.encoding == Encoding::text) {
    out.begin_object().member("S", attribute.bytes).end_object();
  } else {
    out.begin_object().key("B").base64(attribute.bytes).end_object();
  }
}

}  // namespace tailrace::items
