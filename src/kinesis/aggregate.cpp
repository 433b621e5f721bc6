#include "kinesis/aggregate.hpp"

#include <algorithm>
#include <unordered_map>

#include "support/bytes.hpp"

namespace tailrace::kinesis {
namespace {

constexpr std::string_view magic = "\xF3\x89\x9A\xC2";
constexpr size_t digest_size = std::tuple_size_v<Md5>;

// A protobuf tag is a field number and a wire type.
enum class Wire : uint64_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };
constexpr uint64_t tag(uint64_t field, Wire wire) { return field << 3 | std::to_underlying(wire); }

constexpr uint64_t partition_key_table = tag(1, Wire::bytes);
constexpr uint64_t hash_key_table = tag(2, Wire::bytes);
constexpr uint64_t inner_record = tag(3, Wire::bytes);
constexpr uint64_t partition_key_index = tag(1, Wire::varint);
constexpr uint64_t hash_key_index = tag(2, Wire::varint);
constexpr uint64_t inner_data = tag(3, Wire::bytes);

/// Steps through the fields of one protobuf message.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) {}

  /// False at the end, and at a malformed field.
  bool next() {
    if (rest_.empty()) return false;
    malformed_ = !read_varint(tag_) || tag_ >> 3 == 0 || !read_value();
    return !malformed_;
  }
  bool malformed() const { return malformed_; }
  uint64_t tag() const { return tag_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  bool read_value() {
    switch (static_cast<Wire>(tag_ & 7)) {
      case Wire::varint:
        return read_varint(number_);
      case Wire::fixed64:
        return read_bytes(8);
      case Wire::bytes:
        return read_varint(number_) && read_bytes(number_);
      case Wire::fixed32:
        return read_bytes(4);
    }
    return false;
  }
  bool read_varint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const uint64_t byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }
  bool read_bytes(uint64_t count) {
    if (count > rest_.size()) return false;
    bytes_ = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return true;
  }

  std::string_view rest_;
  uint64_t tag_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
  bool malformed_ = false;
};

std::optional<std::string_view> verified_message(std::string_view data) {
  if (data.size() <= magic.size() + digest_size || !data.starts_with(magic)) return std::nullopt;
  const std::string_view message = data.substr(magic.size(), data.size() - magic.size() - digest_size);
  if (!std::ranges::equal(md5(message), data.substr(data.size() - digest_size))) return std::nullopt;
  return message;
}

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void append_field(std::string& out, uint64_t field_tag, std::string_view bytes) {
  append_varint(out, field_tag);
  append_varint(out, bytes.size());
  out += bytes;
}

}  // namespace

bool Deaggregator::read_key_tables(std::string_view message) {
  partition_keys_.clear();
  hash_keys_.clear();
  FieldReader field(message);
  while (field.next()) {
    if (field.tag() == partition_key_table) partition_keys_.push_back({field.bytes()});
    if (field.tag() == hash_key_table) hash_keys_.push_back({field.bytes()});
  }
  return !field.malformed();
}

bool Deaggregator::read_record(std::string_view message, Record::Fields& record) {
  std::optional<uint64_t> key_index;
  std::optional<uint64_t> hash_index;
  std::optional<std::string_view> data;
  FieldReader field(message);
  while (field.next()) {
    if (field.tag() == partition_key_index) key_index = field.number();
    if (field.tag() == hash_key_index) hash_index = field.number();
    if (field.tag() == inner_data) data = field.bytes();
  }
  if (field.malformed() || !data || !key_index || *key_index >= partition_keys_.size() ||
      (hash_index && *hash_index >= hash_keys_.size())) {
    return false;
  }
  record.data = *data;
  record.partition_key = partition_keys_[*key_index].text;
  record.explicit_hash_key = hash_index ? hash_keys_[*hash_index].text : "";

  Key& routing = hash_index ? hash_keys_[*hash_index] : partition_keys_[*key_index];
  if (std::exchange(routing.checked, true) || (!hash_index && range_ == HashRange{})) return true;
  const std::optional<HashKey> hash = hash_index ? parse_hash_key(routing.text) : hash_of(routing.text);
  if (hash && !range_.contains(*hash)) misrouted_ = true;
  return hash.has_value();
}

void Deaggregator::unpack(const Record::Fields& stored, std::vector<Record>& out) {
  const auto first = static_cast<std::ptrdiff_t>(out.size());
  const std::optional<std::string_view> message = verified_message(stored.data);
  bool valid = message && read_key_tables(*message);
  misrouted_ = false;
  if (valid) {
    Record::Fields inner = stored;
    inner.aggregated = true;
    for (FieldReader field(*message); valid && field.next();) {
      if (field.tag() != inner_record) continue;
      valid = read_record(field.bytes(), inner);
      out.emplace_back(inner);
      ++inner.sub_sequence_number;
    }
  }
  if (!valid || misrouted_) out.erase(out.begin() + first, out.end());
  if (!valid) out.emplace_back(stored);
}

std::string make_aggregate(std::span<const Entry> entries) {
  std::string aggregate(magic);
  std::unordered_map<std::string_view, size_t> key_indexes;
  for (const Entry& entry : entries) {
    if (key_indexes.try_emplace(entry.partition_key, key_indexes.size()).second)
      append_field(aggregate, partition_key_table, entry.partition_key);
  }
  std::string record;
  for (const Entry& entry : entries) {
    record.clear();
    append_varint(record, partition_key_index);
    append_varint(record, key_indexes.at(entry.partition_key));
    append_field(record, inner_data, entry.data);
    append_field(aggregate, inner_record, record);
  }
  const Md5 digest = md5(std::string_view(aggregate).substr(magic.size()));
  return aggregate.append(digest.data(), digest.size());
}

}  // namespace tailrace::kinesis
