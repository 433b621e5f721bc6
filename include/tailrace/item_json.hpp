// Items as JSON. Numbers keep their text, because a double would lose most of DynamoDB's 38 digits.
#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "tailrace/item_store.hpp"

namespace tailrace {

/// Reads text that is exactly one JSON object. Throws `Errc::invalid_argument`, or `Errc::limit_exceeded` for one that
/// is nested too deep.
Item parse_item(std::string_view text, JsonStyle style);
std::string to_json(const Item& item, JsonStyle style);

/// An item whose values are kept as bytes. An `Item` takes 56 bytes or more for each value at any depth, so use this to
/// take a large document from JSON to an ItemStore, or back. One that has been moved from can only be assigned to.
class PackedItem {
 public:
  /// Throws if DynamoDB would refuse the item whatever its size.
  explicit PackedItem(Item item);
  PackedItem(PackedItem&&) noexcept;
  PackedItem& operator=(PackedItem&&) noexcept;
  ~PackedItem();

  Item unpack() &&;

 private:
  friend class ItemStore;
  friend void read_items(std::istream&, JsonStyle, size_t, const std::function<void(PackedItem)>&);
  friend void write_json(const PackedItem&, JsonStyle, const ByteSink&);

  struct State;
  explicit PackedItem(State&& state);

  std::unique_ptr<State> state_;
};

/// Reads JSON objects until the stream ends: one, several in a row, or arrays of them. Each goes to `on_item` as soon
/// as it has been read. `max_bytes` is that of the store that they are meant for: an item far over it is refused before
/// it fills the memory. So is one of more than 384 MiB of JSON.
///
/// Throws `Errc::invalid_argument` or `Errc::limit_exceeded` for that, for broken JSON, and for what DynamoDB would
/// refuse whatever its size. Every Error names the line, also one that `on_item` throws.
void read_items(std::istream& input, JsonStyle style, size_t max_bytes, const std::function<void(PackedItem)>& on_item);
/// Reads the same input, but keeps no value. Each size lists the 100 largest attributes.
void measure_items(std::istream& input, JsonStyle style, const std::function<void(const ItemSize&)>& on_size);

/// Gives the text of `to_json` to `sink`, piece by piece.
void write_json(const PackedItem& item, JsonStyle style, const ByteSink& sink);

}  // namespace tailrace
