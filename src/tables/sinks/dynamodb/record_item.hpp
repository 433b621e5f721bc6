#pragma once

#include "tables/items/item_table.hpp"
#include "tables/rows/field_finder.hpp"
#include "tables/sinks/destination.hpp"
#include "tables/sinks/dynamodb/object_item.hpp"
#include "tailrace/dynamodb_sink.hpp"

namespace tailrace::sinks {

/// Says where an item's record came from.
inline constexpr const char* origin_attribute = "_kinesis";

using KeySources = decltype(DynamoDbSinkOptions::keys);

struct RecordItem {
  Item item;
  size_t bytes = 0;
  /// A condition that holds unless the table has this record or a newer one. Empty if no other record can have the key.
  ItemCondition is_newer{};
  Alterations alterations{};
};

/// Throws `Errc::invalid_argument` if the sources could not give a key to any record.
void check_key_sources(const KeySources& sources, const items::TableShape& shape);

/// Converts one record at a time, reusing its buffers.
class ItemEncoder {
 public:
  ItemEncoder(const KeySources& sources, std::shared_ptr<const items::TableShape> shape);

  /// Throws if the record can never be stored, as when it has no key that the table takes.
  RecordItem encode(const SourceRecord& source);

 private:
  struct Key {
    /// A record that is no JSON object has no fields, and takes its position unless the user named a source.
    std::string_view source_for(const keys::Row* object) const;

    std::string name;
    /// Its own name, unless the user gave another.
    std::string source;
    bool is_listed = false;
    /// In `finder_`, if it comes from a field.
    std::optional<size_t> slot{};
  };

  /// Null unless the record is a JSON object.
  const keys::Row* parse(std::string_view data, Alterations& alterations);
  std::span<const keys::Field* const> find_key_fields(const keys::Row* object);
  Item key_of(const SourceRecord& source, const keys::Row* object);

  std::shared_ptr<const items::TableShape> shape_;
  std::vector<Key> keys_;
  keys::JsonRowParser parser_;
  keys::FieldFinder finder_;
  keys::Row row_;
};

}  // namespace tailrace::sinks
