#include "kinesis/aggregate_writer.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

namespace tailrace::kinesis {
namespace {

/// Writes the fields of one protobuf message.
struct FieldWriter {
  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) message += static_cast<char>(value | 0x80);
    message += static_cast<char>(value);
  }
  void number(uint64_t field, uint64_t value) {
    varint(field << 3);
    varint(value);
  }
  void bytes(uint64_t field, std::string_view value) {
    varint(field << 3 | 2);
    varint(value.size());
    message += value;
  }

  std::string message;
};

}  // namespace

std::string pack_aggregate(std::span<const Entry* const> entries, std::string_view outer_key) {
  enum : uint64_t { keys_field = 1, hash_keys_field = 2, records_field = 3 };
  enum : uint64_t { key_index_field = 1, hash_key_index_field = 2, data_field = 3 };
  const auto has_other_key = [outer_key](const Entry* entry) { return entry->partition_key != outer_key; };

  FieldWriter aggregate;
  std::unordered_map<std::string_view, size_t> places;
  for (const Entry* entry : entries) {
    if (places.try_emplace(entry->partition_key, places.size()).second)
      aggregate.bytes(keys_field, entry->partition_key);
  }
  if (std::ranges::any_of(entries, has_other_key)) aggregate.bytes(hash_keys_field, fmt::to_string(hash_of(outer_key)));
  for (FieldWriter inner; const Entry* entry : entries) {
    inner.message.clear();
    inner.number(key_index_field, places.at(entry->partition_key));
    if (has_other_key(entry)) inner.number(hash_key_index_field, 0);
    inner.bytes(data_field, entry->data);
    aggregate.bytes(records_field, inner.message);
  }
  const Md5 checksum = md5(aggregate.message);
  return ("\xF3\x89\x9A\xC2" + aggregate.message).append(checksum.data(), checksum.size());
}

}  // namespace tailrace::kinesis
