#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "tables/items/codec.hpp"

namespace tailrace::items {

/// An item whose values are in the bytes that the store keeps them as. It takes at most five times its JSON, and 40
/// bytes for each attribute, where an `Item` takes 56 bytes or more for each value at any depth.
class PackedItem {
 public:
  struct Attribute {
    std::string_view name;
    std::string_view bytes;
    /// As DynamoDB counts it, with the name. Zero in an item that was read back, where nothing needs it.
    uint32_t size = 0;
    Encoding encoding = Encoding::text;
  };

  PackedItem() = default;
  /// Throws as `dynamodb::item_size` does.
  explicit PackedItem(Item item);
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): moving a deque allocates.
  PackedItem(PackedItem&&) = default;
  PackedItem& operator=(PackedItem&&) = default;

  /// Unless the names come in order, call `sort` before anything else.
  void add(std::string_view name, Encoding encoding, std::string bytes, size_t size = 0);
  void add(std::string_view name, AttributeValue value, size_t size = 0);
  /// Throws `Errc::invalid_argument` if a name occurs twice.
  void sort();
  /// Takes over those of the other's attributes whose names are new.
  void merge(PackedItem other);
  template <class Predicate>
  void erase_if(Predicate is_unwanted) {
    std::erase_if(attributes_, is_unwanted);
  }

  /// By name.
  const std::deque<Attribute>& attributes() const { return attributes_; }
  const Attribute* find(std::string_view name) const;
  /// As DynamoDB counts it.
  size_t size() const;

  /// Those of these attributes that the item has. One that no item could hold inline is null.
  Item unpack_only(std::initializer_list<std::string_view> names) const;
  /// Unpacks them all, and leaves this empty.
  Item take();

 private:
  std::string_view keep(std::string_view bytes);

  std::deque<Attribute> attributes_;
  /// What they point into: names and small values side by side, and each large value by the address of its bytes.
  std::list<std::string> shared_blocks_;
  std::map<const char*, std::string> large_values_;
};

/// Orders the largest first, and equals by name.
inline bool is_larger(const PackedItem::Attribute& first, const PackedItem::Attribute& second) {
  return first.size != second.size ? first.size > second.size : first.name < second.name;
}

/// The value of a packed attribute.
AttributeValue unpack(const PackedItem::Attribute& attribute);
/// Writes it as typed JSON.
void write_typed(JsonWriter& out, const PackedItem::Attribute& attribute);

}  // namespace tailrace::items
