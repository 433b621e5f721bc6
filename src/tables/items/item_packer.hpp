#pragma once

#include <optional>
#include <vector>

#include "aws/dynamodb/item_size.hpp"
#include "tables/items/packed_attributes.hpp"
#include "tables/items/value_events.hpp"

namespace tailrace::items {

/// Packs an item from its events. It refuses what `dynamodb::item_size` does, and writes the same typed JSON
/// as `typed_json`.
class ItemPacker final : public ValueListener {
 public:
  /// Throws `Errc::limit_exceeded` as soon as the values take more than `max_bytes`. Without it they are not kept, and
  /// the item has only its names and sizes.
  explicit ItemPacker(std::optional<size_t> max_bytes) : max_bytes_(max_bytes) {}

  void scalar(AttributeValue value) override;
  void begin(Container container) override;
  void name(std::string text) override;
  void end() override;

  PackedAttributes take() { return std::move(item_); }

 private:
  /// A member of a map or a set.
  struct Member {
    /// Its name, or its identity in a set, in `Level::names`.
    uint32_t name_start;
    uint32_t name_size;
    /// A map's member in the JSON, without the commas around it.
    uint32_t json_start;
    uint32_t json_end;
  };
  /// A list, map or set that is open.
  struct Level {
    std::string_view name_of(const Member& member) const {
      return std::string_view(names).substr(member.name_start, member.name_size);
    }

    Container container = Container::list;
    size_t json_start = 0;
    std::string names{};
    std::vector<Member> members{};
    bool came_in_order = true;
  };

  bool keeps_values() const { return max_bytes_.has_value(); }
  Level& level() { return levels_[depth_ - 2]; }
  void begin_element();
  void end_element();
  void add_member(std::string_view name);
  void add_to_set(const AttributeValue& member);
  void sort_members();
  void reorder_json();
  void check_room(size_t more) const;

  std::optional<size_t> max_bytes_;
  PackedAttributes item_;
  size_t packed_bytes_ = 0;
  /// How many containers are open, the item among them.
  size_t depth_ = 0;

  // The attribute that is being read.
  std::string attribute_;
  std::optional<dynamodb::SizeRules> rules_;
  size_t size_ = 0;
  JsonWriter json_;
  /// Those that have ended stay, so that their buffers are used again.
  std::vector<Level> levels_;
};

/// What a write of an item over `ItemStoreOptions::max_bytes` throws.
Error too_large_to_hold(size_t max_bytes);

}  // namespace tailrace::items
