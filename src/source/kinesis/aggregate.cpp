#include "source/kinesis/aggregate.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/md5_lanes.hpp"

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
constexpr uint64_t inner_tag = tag(4, Wire::bytes);
constexpr uint64_t tag_name = tag(1, Wire::bytes);
constexpr uint64_t tag_value = tag(2, Wire::bytes);

constexpr std::string_view promise_tag_name = "tailrace-resends";

/// Steps through the fields of one protobuf message.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) {}

  /// False at the end, and at a malformed field.
  [[gnu::always_inline]] bool next() {
    if (rest_.empty()) return false;
    malformed_ = !read_varint(tag_) || tag_ >> 3 == 0 || !read_value();
    return !malformed_;
  }
  bool malformed() const { return malformed_; }
  uint64_t tag() const { return tag_; }
  uint64_t number() const { return number_; }
  std::string_view bytes() const { return bytes_; }

 private:
  [[gnu::always_inline]] bool read_value() {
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

std::string_view message_in(std::string_view aggregate) {
  return aggregate.substr(magic.size(), aggregate.size() - magic.size() - digest_size);
}

/// Empty if the message has no such field.
std::string_view first_field(std::string_view message, uint64_t field_tag) {
  for (FieldReader field(message); field.next();) {
    if (field.tag() == field_tag) return field.bytes();
  }
  return {};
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

bool may_be_aggregate(const Record& stored) {
  return stored.data().size() > magic.size() + digest_size && stored.data().starts_with(magic);
}

std::vector<bool> find_aggregates(std::span<const Record> stored) {
  std::vector<size_t> candidates;
  std::vector<std::string_view> messages;
  for (size_t index = 0; index < stored.size(); ++index) {
    if (!may_be_aggregate(stored[index])) continue;
    candidates.push_back(index);
    messages.push_back(message_in(stored[index].data()));
  }
  const std::vector<Md5> digests = md5_of_each(messages);
  std::vector<bool> found(stored.size());
  for (size_t number = 0; const size_t index : candidates)
    found[index] = stored[index].data().ends_with(std::string_view(digests[number++].data(), digest_size));
  return found;
}

bool Deaggregator::read_key_tables(std::string_view message) {
  partition_keys_.clear();
  hash_keys_.clear();
  routing_hashes_.clear();
  routing_keys_.clear();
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
  if (std::exchange(routing.routes, true)) return true;
  if (!hash_index) {
    routing_keys_.push_back(routing.text);
    return true;
  }
  const std::optional<HashKey> hash = source::parse_key(routing.text);
  if (hash) routing_hashes_.push_back(*hash);
  return hash.has_value();
}

bool Deaggregator::is_misrouted() const {
  if (range_ == HashRange{}) return false;
  const auto is_outside = [this](HashKey hash) { return !range_.contains(hash); };
  return std::ranges::any_of(routing_hashes_, is_outside) ||
         std::ranges::any_of(md5_of_each(routing_keys_), is_outside, to_hash_key);
}

Deaggregator::Verdict Deaggregator::unpack(const Record& stored, std::vector<Record>& out) {
  const auto first = static_cast<std::ptrdiff_t>(out.size());
  const std::string_view message = message_in(stored.data());
  Record::Fields inner{.sequence_number = stored.sequence_number(),
                       .arrival_time = stored.arrival_time(),
                       .aggregated = true,
                       .encrypted = stored.encrypted()};
  bool valid = read_key_tables(message);
  for (FieldReader field(message); valid && field.next();) {
    if (field.tag() != inner_record) continue;
    valid = read_record(field.bytes(), inner);
    out.emplace_back(inner);
    ++inner.sub_sequence_number;
  }
  if (!valid) {
    out.erase(out.begin() + first, out.end());
    out.push_back(stored);
  }
  if (!valid || inner.sub_sequence_number == 0) return Verdict::malformed;
  return is_misrouted() ? Verdict::misrouted : Verdict::sound;
}

std::string_view resend_promise_of(std::string_view aggregate) {
  const std::string_view first_tag = first_field(first_field(message_in(aggregate), inner_record), inner_tag);
  return first_field(first_tag, tag_name) == promise_tag_name ? first_field(first_tag, tag_value) : "";
}

size_t AggregateBuilder::KeyTable::index_of(std::string_view key, uint64_t field_tag) {
  const auto [found, is_new] = indexes.try_emplace(key, indexes.size());
  if (is_new) append_field(fields, field_tag, key);
  return found->second;
}

void AggregateBuilder::add(const Entry& entry) {
  head_.clear();
  append_varint(head_, partition_key_index);
  append_varint(head_, partition_keys_.index_of(entry.partition_key, partition_key_table));
  if (!entry.explicit_hash_key.empty()) {
    append_varint(head_, hash_key_index);
    append_varint(head_, hash_keys_.index_of(entry.explicit_hash_key, hash_key_table));
  }
  append_varint(head_, inner_data);
  append_varint(head_, entry.data.size());

  std::string tags;
  if (records_.empty() && !resend_promise_.empty()) {
    std::string promise;
    append_field(promise, tag_name, promise_tag_name);
    append_field(promise, tag_value, resend_promise_);
    append_field(tags, inner_tag, promise);
  }
  append_varint(records_, inner_record);
  append_varint(records_, head_.size() + entry.data.size() + tags.size());
  records_.append(head_).append(entry.data).append(tags);
}

size_t AggregateBuilder::size() const {
  return magic.size() + partition_keys_.fields.size() + hash_keys_.fields.size() + records_.size() + digest_size;
}

std::string AggregateBuilder::finish() const {
  std::string aggregate;
  aggregate.reserve(size());
  aggregate.append(magic).append(partition_keys_.fields).append(hash_keys_.fields).append(records_);
  const Md5 digest = md5(std::string_view(aggregate).substr(magic.size()));
  aggregate.append(digest.data(), digest.size());
  return aggregate;
}

}  // namespace tailrace::kinesis
