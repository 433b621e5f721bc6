// The store's reads.
#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "base/runtime/backoff.hpp"
#include "tables/items/item_packer.hpp"
#include "tables/items/store.hpp"

namespace tailrace::items {
namespace {

Error damaged(std::string_view table, std::string_view attribute, std::string_view how) {
  return {Errc::corrupt_data, fmt::format("the attribute '{}' of an item in table '{}' {}", attribute, table, how),
          "something other than the item store has changed it; put the item again"};
}

Error replaced_meanwhile(std::string_view table) {
  return {Errc::conflict, fmt::format("an item in table '{}' was replaced while it was being read", table),
          "read it again, or have writers keep replaced parts"};
}

Error untestable(std::string_view table, std::string_view attribute) {
  return {
      Errc::invalid_argument,
      fmt::format("a condition cannot test '{}', which an item in table '{}' does not hold inline", attribute, table),
      "put the item with that attribute's form fixed as inline"};
}

/// The entries that hold the wanted attributes. The bundle may hold any that the head does not account for.
std::vector<std::string> entries_for(const Item& head, const Manifest& manifest, std::span<const std::string> wanted) {
  const bool needs_bundle = std::ranges::any_of(
      wanted, [&](const std::string& name) { return !head.contains(name) && !manifest.entries.contains(name); });
  std::vector<std::string> names;
  for (const auto& [name, entry] : manifest.entries) {
    if (wanted.empty() || (name == bundle_attribute ? needs_bundle : std::ranges::contains(wanted, name))) {
      names.push_back(name);
    }
  }
  return names;
}

PackedItem read_bundle(std::string_view json) {
  if (!json.starts_with(R"({"M":)")) throw Error(Errc::corrupt_data, "an item's bundle of attributes is not a map");
  ItemPacker packer(SIZE_MAX);
  read_stored_json(json, packer);
  return packer.take();
}

}  // namespace

void Store::check_fits_memory(uint64_t bytes) const {
  if (bytes <= options_.max_bytes) return;
  throw Error(Errc::limit_exceeded,
              fmt::format("the item takes {} bytes, and at most {} are held in memory", bytes, options_.max_bytes),
              "stream its largest value, or raise max_bytes");
}

Task<std::optional<Head>> Store::read_head(const Item& key) {
  std::optional<Item> item = co_await table_.get(key);
  if (!item) co_return std::nullopt;
  std::optional<Manifest> manifest = read_manifest(*item);
  if (manifest) {
    // DynamoDB may have deleted its chunks already.
    const WallTime now = table_.service_time();
    if (has_passed(expiry_of(*item, manifest->ttl, now), now)) {
      const TableShape shape = co_await table_.shape();
      if (shape.ttl == manifest->ttl) co_return std::nullopt;
    }
  }
  co_return Head{std::move(*item), std::move(manifest)};
}

Task<std::optional<Head>> Store::read_newer_head(const Item& key, int attempts) {
  if (attempts == max_attempts) throw replaced_meanwhile(table_.name());
  return read_head(key);
}

// A piece goes missing when its head is replaced. If the head is still there, the piece is lost, or else has yet to
// reach this replica of a global table.
Task<bool> Store::read_part(const Head& head, const Entry& entry, const Item& key, const ByteSink& sink) {
  uint64_t offset = 0;
  int misses = 0;
  Backoff backoff(100ms, 2s);
  const ByteSink advance = [&](std::string_view piece) {
    offset += piece.size();
    if (piece.size() >= chunk_bytes) misses = 0;
    sink(piece);
  };
  while (true) {
    if (co_await parts_.read(entry, head.manifest->sort_key, key, offset, advance)) co_return true;
    const std::optional<Head> current = co_await read_head(key);
    if (!current || !current->manifest || current->id() != head.id()) co_return false;
    if (++misses == max_attempts) {
      throw Error(Errc::corrupt_data, fmt::format("a part of an item in table '{}' is missing", table_.name()),
                  "restore the chunk or object, and check for lifecycle rules on the bucket");
    }
    co_await table_.runtime().sleep(backoff.next(table_.runtime()));
  }
}

Task<bool> Store::read_attribute(const Head& head, const std::string& name, const Item& key, const ByteSink& sink) {
  const Entry& entry = head.manifest->entries.at(name);
  if (entry.codec) check_fits_memory(std::max(entry.bytes, entry.stored_bytes));
  Sha256 digest;
  std::string packed;
  uint64_t received = 0;
  const ByteSink receive = [&](std::string_view piece) {
    received += piece.size();
    if (received > entry.stored_bytes) throw damaged(table_.name(), name, "is longer than it was written");
    if (entry.codec) {
      packed += piece;
    } else {
      digest.add(piece);
      sink(piece);
    }
  };

  if (entry.form == ItemForm::compressed) {
    receive(dynamodb::find_or_empty<AttributeValue::Binary>(head.item, name).bytes);
  } else if (head.item.contains(name)) {
    throw damaged(table_.name(), name, "is stored both in the item and outside it");
  } else if (!co_await read_part(head, entry, key, receive)) {
    co_return false;
  }

  const std::optional<std::string> unpacked = entry.codec ? decompress(*entry.codec, packed, entry.bytes) : "";
  if (unpacked) digest.add(*unpacked);
  if (!unpacked || digest.finish() != entry.sha256) throw damaged(table_.name(), name, "does not match its digest");
  if (entry.codec) sink(*unpacked);
  co_return true;
}

Task<std::optional<PackedItem>> Store::assemble(const Head& head, const Item& key,
                                                const std::vector<std::string>& wanted) {
  PackedItem item;
  PackedItem bundle;
  for (const auto& [name, value] : head.item) {
    if (!head.manifest || (name != manifest_attribute && !head.manifest->entries.contains(name))) item.add(name, value);
  }
  if (head.manifest) {
    const std::vector<std::string> names = entries_for(head.item, *head.manifest, wanted);
    uint64_t total = 0;
    for (const std::string& name : names) {
      check_fits_memory(head.manifest->entries.at(name).bytes);
      check_fits_memory(total += head.manifest->entries.at(name).bytes);
    }
    for (const std::string& name : names) {
      const Entry& entry = head.manifest->entries.at(name);
      std::string bytes;
      bytes.reserve(entry.bytes);
      const ByteSink append = [&bytes](std::string_view piece) { bytes += piece; };
      if (!co_await read_attribute(head, name, key, append)) co_return std::nullopt;
      if (name == bundle_attribute) {
        bundle = read_bundle(bytes);
      } else {
        item.add(name, entry.encoding, std::move(bytes));
      }
    }
  }
  item.sort();
  // An attribute that was updated since the bundle was written is outside it, and wins.
  item.merge(std::move(bundle));
  if (!wanted.empty()) item.erase_if([&](const auto& each) { return !std::ranges::contains(wanted, each.name); });
  co_return item;
}

Task<bool> Store::check_testable(const Head& head, const Item& key, const Names& tested) {
  if (!head.manifest) co_return false;
  std::vector<std::string> absent;
  for (const std::string& name : tested) {
    if (head.manifest->entries.contains(name)) throw untestable(table_.name(), name);
    if (!head.item.contains(name)) absent.push_back(name);
  }
  if (absent.empty() || !head.manifest->entries.contains(bundle_attribute)) co_return false;
  const std::optional<PackedItem> bundled = co_await assemble(head, key, absent);
  if (!bundled) throw replaced_meanwhile(table_.name());
  if (!bundled->attributes().empty()) throw untestable(table_.name(), bundled->attributes().front().name);
  co_return true;
}

Task<std::optional<Item>> Store::get(Item key, std::vector<std::string> attributes) {
  std::optional<PackedItem> item = co_await get_packed(std::move(key), std::move(attributes));
  if (!item) co_return std::nullopt;
  co_return item->take();
}

Task<std::optional<PackedItem>> Store::get_packed(Item key, std::vector<std::string> attributes) {
  std::optional<Head> head = co_await read_head(key);
  for (int attempts = 1; head; ++attempts) {
    if (std::optional<PackedItem> item = co_await assemble(*head, key, attributes)) co_return item;
    head = co_await read_newer_head(key, attempts);
  }
  co_return std::nullopt;
}

Task<bool> Store::get_stream(Item key, std::string attribute, ByteSink sink) {
  const auto not_bytes = [&attribute] {
    return Error(Errc::invalid_argument, fmt::format("'{}' is neither a String nor Binary", attribute),
                 "get it as part of the item");
  };
  bool begun = false;
  const ByteSink watched = [&](std::string_view piece) {
    begun = true;
    sink(piece);
  };
  const std::vector<std::string> wanted{attribute};

  std::optional<Head> head = co_await read_head(key);
  for (int attempts = 1; head; ++attempts) {
    if (head->manifest && head->manifest->entries.contains(attribute)) {
      if (head->manifest->entries.at(attribute).encoding == Encoding::json) throw not_bytes();
      if (co_await read_attribute(*head, attribute, key, watched)) co_return true;
    } else if (const std::optional<PackedItem> item = co_await assemble(*head, key, wanted)) {
      const PackedItem::Attribute* found = item->find(attribute);
      if (found == nullptr) co_return false;
      if (found->encoding == Encoding::json) throw not_bytes();
      sink(found->bytes);
      co_return true;
    }
    if (begun) throw replaced_meanwhile(table_.name());
    head = co_await read_newer_head(key, attempts);
  }
  co_return false;
}

}  // namespace tailrace::items
