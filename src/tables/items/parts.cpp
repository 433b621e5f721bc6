#include "tables/items/parts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/item_size.hpp"
#include "base/bytes.hpp"

namespace tailrace::items {
namespace {

/// S3 allows 2 KB of metadata, and a DynamoDB key can take 3 KB.
constexpr size_t max_key_metadata_bytes = 1'600;
constexpr const char* key_header = "x-amz-meta-tailrace-key";

std::string table_name_in(std::string_view name_or_arn) {
  return std::string(name_or_arn.substr(name_or_arn.find('/') + 1));
}

}  // namespace

std::string read_up_to(const ByteSource& source, size_t limit) {
  std::string bytes;
  bytes.reserve(limit);
  std::string buffer(size_t{64} << 10, '\0');
  while (bytes.size() < limit) {
    const size_t given = source({buffer.data(), std::min(buffer.size(), limit - bytes.size())});
    if (given == 0) break;
    bytes.append(buffer, 0, given);
  }
  return bytes;
}

std::string Parts::table_folder(const TableShape& shape) const {
  return fmt::format("{}/{}/", table_name_in(table_.name()), sha256(shape.description.arn).substr(0, 16));
}

std::string Parts::object_prefix(const TableShape& shape) const { return options_.object_prefix + table_folder(shape); }

std::optional<std::string> Parts::prefix_of(const Entry& entry, const TableShape& shape, const Item& key) const {
  const std::string ending = table_folder(shape) + object_name(entry.part, key);
  if (!entry.object.ends_with(ending)) return std::nullopt;
  return entry.object.substr(0, entry.object.size() - ending.size());
}

void Parts::locate(Entry& entry, std::string part, const TableShape& shape, const Item& key) const {
  entry.part = std::move(part);
  if (entry.form == ItemForm::partitioned) {
    entry.chunks = (entry.stored_bytes + chunk_bytes - 1) / chunk_bytes;
  } else {
    entry.bucket = options_.bucket;
    entry.object = object_prefix(shape) + object_name(entry.part, key);
  }
}

HttpHeaders Parts::metadata(const Item& key) const {
  JsonWriter json;
  dynamodb::write_item(json, key);
  HttpHeaders headers{{"x-amz-meta-tailrace-table", table_name_in(table_.name())}};
  if (std::string encoded = to_base64(json.take()); encoded.size() <= max_key_metadata_bytes) {
    headers.emplace_back(key_header, std::move(encoded));
  }
  return headers;
}

Task<> Parts::write_paced(Write write, const TableShape& shape, size_t bytes) {
  Runtime& runtime = table_.runtime();
  const Instant now = runtime.now();
  std::erase_if(next_write_, [now](const auto& each) { return each.second <= now; });
  Instant& next = next_write_.try_emplace(typed_json(write.item.at(shape.keys().partition_key)), now).first->second;
  const Duration wait = next - now;
  const auto units = static_cast<double>(dynamodb::write_units(bytes));
  next += std::chrono::duration_cast<Duration>(units / options_.partition_write_units_per_second * 1.0s);
  co_await runtime.sleep(wait);
  co_await table_.write(std::move(write));
}

Task<> Parts::write(const Entry& entry, std::string_view stored, const TableShape& shape, const Item& key,
                    Item extras) {
  if (entry.form == ItemForm::partitioned) {
    extras.emplace(part_attribute, entry.part);
    extras.emplace(owner_attribute, key.at(shape.last_key()));
    extras.emplace(region_attribute, table_.client().region());
    for (uint64_t index = 0; index < entry.chunks; ++index) {
      Item chunk = chunk_key(key, shape.last_key(), entry.part, index);
      chunk.insert(extras.begin(), extras.end());
      chunk.emplace(data_attribute,
                    AttributeValue::Binary{std::string(stored.substr(index * chunk_bytes, chunk_bytes))});
      const size_t bytes = dynamodb::item_size(chunk);
      Write put{.item = std::move(chunk)};
      co_await write_paced(std::move(put), shape, bytes);
    }
  } else if (stored.size() <= transfer_bytes) {
    co_await bucket().put(entry.object, std::string(stored), metadata(key));
  } else {
    const ByteSource source = [&stored](std::span<char> buffer) {
      const size_t count = stored.copy(buffer.data(), buffer.size());
      stored.remove_prefix(count);
      return count;
    };
    Entry as_stored = entry;
    co_await upload(as_stored, source, key);
  }
}

Task<> Parts::upload(Entry& entry, const ByteSource& source, const Item& key) {
  s3::Bucket target = bucket();
  const s3::Upload upload = co_await target.begin_upload(entry.object, metadata(key));
  const Result<> uploaded = co_await attempt(upload_parts(upload, entry, source));
  if (uploaded) co_return;
  std::ignore = co_await attempt(target.abort_upload(upload));  // Or else the collector will.
  throw Error(uploaded.error());
}

Task<> Parts::upload_parts(s3::Upload upload, Entry& entry, const ByteSource& source) {
  s3::Bucket target = bucket();
  Sha256 digest;
  std::vector<std::string> etags;
  entry.bytes = 0;
  for (bool more = true; more;) {
    std::string piece = read_up_to(source, transfer_bytes);
    more = piece.size() == transfer_bytes;
    if (piece.empty()) break;
    if (etags.size() == s3::Bucket::max_parts) throw Error(Errc::limit_exceeded, "a value may take at most 80,000 MiB");
    digest.add(piece);
    entry.bytes += piece.size();
    etags.push_back(co_await target.upload_part(upload, etags.size() + 1, std::move(piece)));
  }
  entry.stored_bytes = entry.bytes;
  entry.sha256 = digest.finish();
  if (co_await target.complete_upload(upload, std::move(etags))) co_return;
  // If the object is there, it was we who completed it.
  if (!co_await target.get(upload.key, 0, 1)) throw Error(Errc::conflict, "the upload was aborted before it was done");
}

Task<bool> Parts::read(const Entry& entry, const std::string& sort_key, const Item& key, uint64_t offset,
                       const ByteSink& sink) {
  if (entry.form == ItemForm::partitioned) {
    for (uint64_t index = offset / chunk_bytes; index < entry.chunks; ++index) {
      const std::optional<Item> chunk = co_await table_.get(chunk_key(key, sort_key, entry.part, index));
      const auto* data = chunk ? dynamodb::find<AttributeValue::Binary>(*chunk, data_attribute) : nullptr;
      if (data == nullptr) co_return false;
      sink(data->bytes);
    }
    co_return true;
  }
  s3::Bucket source = bucket(entry.bucket);
  for (; offset < entry.stored_bytes; offset += transfer_bytes) {
    const uint64_t length = std::min<uint64_t>(transfer_bytes, entry.stored_bytes - offset);
    const std::optional<std::string> piece = co_await source.get(entry.object, offset, length);
    if (!piece || piece->size() != length) co_return false;
    sink(*piece);
  }
  co_return true;
}

Task<bool> Parts::has_object(const Entry& entry) {
  s3::Bucket source = bucket(entry.bucket);
  const std::optional<std::string> end = co_await source.get(entry.object, entry.stored_bytes - 1, 1);
  co_return end && !end->empty();
}

Task<std::optional<Item>> Parts::key_of_object(std::string object) {
  s3::Bucket source = bucket();
  const std::optional<std::string> json = from_base64(co_await source.header(object, key_header));
  if (!json || json->empty()) co_return std::nullopt;
  Item key = dynamodb::read_item(JsonDocument(*json).root());
  if (!object.ends_with(key_digest(key))) co_return std::nullopt;
  co_return key;
}

Task<> Parts::change_chunks(const Entry& entry, const TableShape& shape, const Item& key, Write change) {
  for (uint64_t index = 0; index < entry.chunks; ++index) {
    change.item = chunk_key(key, shape.last_key(), entry.part, index);
    co_await write_paced(change, shape, std::min<uint64_t>(chunk_bytes, entry.stored_bytes));
  }
}

Task<> Parts::remove_chunks(const Entry& entry, const TableShape& shape, const Item& key) {
  Write removal{.kind = Write::Kind::remove,
                .expressions = {.condition = "#owner = :owner",
                                .values = {{":owner", key.at(shape.last_key())}},
                                .names = {{"#owner", owner_attribute}}}};
  return change_chunks(entry, shape, key, std::move(removal));
}

Task<> Parts::discard(const Entry& entry, const TableShape& shape, const Item& key) {
  if (entry.form == ItemForm::partitioned) co_return co_await remove_chunks(entry, shape, key);
  s3::Bucket holder = bucket();
  co_await holder.remove(entry.object);
}

// Never shortening it is what keeps this safe when the head's own write then fails, or loses to another.
Task<> Parts::extend_life(const Entry& entry, const TableShape& shape, const Item& key, const Item& item) {
  const bool expires = expiry_of(item, shape.ttl, table_.service_time()).has_value();
  Write extension{.kind = Write::Kind::update,
                  .expressions = {.update = expires ? "SET #ttl = :ttl" : "REMOVE #ttl",
                                  .condition = expires ? "#ttl < :ttl" : "attribute_exists(#ttl)",
                                  .names = {{"#ttl", shape.ttl}}}};
  if (expires) extension.expressions.values.emplace(":ttl", item.at(shape.ttl));
  return change_chunks(entry, shape, key, std::move(extension));
}

}  // namespace tailrace::items
