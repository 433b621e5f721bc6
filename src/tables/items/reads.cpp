#include "tables/items/reads.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "base/bytes.hpp"
#include "base/runtime/backoff.hpp"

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

PackedAttributes read_bundle(std::string_view json) {
  if (!json.starts_with(R"({"M":)")) throw Error(Errc::corrupt_data, "an item's bundle of attributes is not a map");
  return pack_events(SIZE_MAX, [json](ValueListener& packer) { read_stored_json(json, packer); });
}

/// Runs work on a large value away from the control thread, where it would hold up every other call.
template <class Work>
Task<std::invoke_result_t<Work&>> offload_if_large(Runtime& runtime, uint64_t bytes, Work work) {
  if (bytes <= transfer_bytes) co_return work();
  co_return co_await runtime.offload(Pool::compute, std::move(work));
}

enum class ReadOutcome { complete, head_replaced };

/// Reads the version of an item that one head stands for.
class VersionReader {
 public:
  VersionReader(Storage& storage, const Head& head, const Item& key)
      : storage_(storage), table_(storage.table), head_(head), key_(key) {}

  /// Gives the value of one of the manifest's entries to the sink. Throws if a piece of it is lost or wrong.
  Task<ReadOutcome> stream_entry(const std::string& name, const AsyncSink& sink) {
    const Entry& entry = head_.manifest->entries.at(name);
    if (entry.codec) check_fits_memory(std::max(entry.bytes, entry.stored_bytes), storage_.options);
    const bool is_in_head = entry.form == ItemForm::compressed;
    if (!is_in_head && head_.item.contains(name))
      throw damaged(table_.name(), name, "is stored both in the item and outside it");

    Sha256 digest;
    std::string compressed;
    uint64_t received = 0;
    backoff_.reset();
    for (uint64_t index = 0; index < (is_in_head ? 1 : Parts::count_pieces(entry)); ++index) {
      const std::optional<std::string> piece = co_await read_piece(name, entry, index);
      if (!piece) co_return ReadOutcome::head_replaced;
      received += piece->size();
      if (received > entry.stored_bytes) throw damaged(table_.name(), name, "is longer than it was written");
      if (entry.codec) {
        compressed += *piece;
      } else {
        digest.add(*piece);
        co_await sink(*piece);
      }
    }

    const Error mismatch = damaged(table_.name(), name, "does not match its digest");
    if (!entry.codec) {
      if (digest.finish() != entry.sha256) throw Error(mismatch);
      co_return ReadOutcome::complete;
    }
    auto decompress_and_check = [entry, mismatch, stored = std::move(compressed)] {
      std::optional<std::string> bytes = decompress(*entry.codec, stored, entry.bytes);
      if (!bytes || sha256(*bytes) != entry.sha256) throw Error(mismatch);
      return std::move(*bytes);
    };
    const std::string value = co_await offload_if_large(table_.runtime(), entry.bytes, std::move(decompress_and_check));
    co_await sink(value);
    co_return ReadOutcome::complete;
  }

  /// Nothing if the head was replaced before its parts had been read.
  Task<std::optional<PackedAttributes>> assemble(const std::vector<std::string>& wanted) {
    const Manifest manifest = head_.manifest.value_or(Manifest());
    const std::vector<std::string> names = entries_for(head_.item, manifest, wanted);
    uint64_t total = 0;
    for (const std::string& name : names) {
      // Each is checked alone too, since the sum of a forged manifest's lengths could wrap around.
      check_fits_memory(manifest.entries.at(name).bytes, storage_.options);
      check_fits_memory(total += manifest.entries.at(name).bytes, storage_.options);
    }

    PackedAttributes item;
    std::map<std::string, std::string> values;
    for (const std::string& name : names) {
      const Entry& entry = manifest.entries.at(name);
      std::string bytes;
      bytes.reserve(entry.bytes);
      const AsyncSink append = [&bytes](std::string_view piece) -> Task<> {
        bytes += piece;
        co_return;
      };
      if (co_await stream_entry(name, append) == ReadOutcome::head_replaced) co_return std::nullopt;
      if (name == bundle_attribute) {
        auto parse = [json = std::move(bytes)] { return read_bundle(json); };
        item = co_await offload_if_large(table_.runtime(), entry.bytes, std::move(parse));
      } else {
        values.emplace(name, std::move(bytes));
      }
    }
    // An attribute that was updated since the bundle was written is outside it, and wins.
    item.erase_if(
        [&](const auto& each) { return head_.item.contains(each.name) || manifest.entries.contains(each.name); });
    for (const auto& [name, value] : head_.item) {
      if (name != manifest_attribute && !manifest.entries.contains(name)) item.add(name, value);
    }
    for (auto& [name, bytes] : values) item.add(name, manifest.entries.at(name).encoding, std::move(bytes));
    item.sort();
    if (!wanted.empty()) item.erase_if([&](const auto& each) { return !std::ranges::contains(wanted, each.name); });
    co_return item;
  }

 private:
  /// Nothing if the piece is missing and the head has been replaced. If the head is still there, the piece is lost, or
  /// else has yet to reach this replica of a global table, so it is waited for.
  Task<std::optional<std::string>> read_piece(const std::string& name, const Entry& entry, uint64_t index) {
    if (entry.form == ItemForm::compressed)
      co_return dynamodb::find_or_empty<AttributeValue::Binary>(head_.item, name).bytes;
    for (int misses = 1;; ++misses) {
      std::optional<std::string> piece =
          co_await storage_.parts.read_piece(entry, head_.manifest->sort_key, key_, index);
      if (piece) co_return piece;
      const std::optional<Head> current = co_await read_head(table_, key_);
      if (!current || !current->manifest || current->id() != head_.id()) co_return std::nullopt;
      if (misses == max_attempts) {
        throw Error(Errc::corrupt_data, fmt::format("a part of an item in table '{}' is missing", table_.name()),
                    "restore the chunk or object, and check for lifecycle rules on the bucket");
      }
      co_await table_.runtime().sleep(backoff_.next(table_.runtime()));
    }
  }

  Storage& storage_;
  ItemTable& table_;
  const Head& head_;
  const Item& key_;
  Backoff backoff_{100ms, 2s};
};

}  // namespace

std::optional<AttributeValue> Head::find(std::string_view name) const {
  const auto found = item.find(name);
  return found == item.end() ? std::nullopt : std::optional(found->second);
}

void check_fits_memory(uint64_t bytes, const ItemStoreOptions& options) {
  if (bytes <= options.max_bytes) return;
  throw Error(Errc::limit_exceeded,
              fmt::format("the item takes {} bytes, and at most {} are held in memory", bytes, options.max_bytes),
              "stream its largest value, or raise max_bytes");
}

Task<std::optional<Head>> read_head(ItemTable& table, const Item& key) {
  std::optional<Item> item = co_await table.get(key);
  if (!item) co_return std::nullopt;
  std::optional<Manifest> manifest = read_manifest(*item);
  // Once the TTL has passed, DynamoDB may have deleted the chunks already, unless the table's TTL is disabled.
  const WallTime now = table.service_time();
  if (manifest && has_passed(expiry_of(*item, manifest->ttl, now), now)) {
    const TableShape shape = co_await table.shape();
    if (shape.ttl == manifest->ttl) co_return std::nullopt;
  }
  co_return Head{std::move(*item), std::move(manifest)};
}

Task<std::optional<PackedAttributes>> read_attributes(Storage& storage, Item key, std::vector<std::string> wanted) {
  for (int attempts = 0; attempts < max_attempts; ++attempts) {
    const std::optional<Head> head = co_await read_head(storage.table, key);
    if (!head) co_return std::nullopt;
    VersionReader reader(storage, *head, key);
    if (std::optional<PackedAttributes> item = co_await reader.assemble(wanted)) co_return item;
  }
  throw replaced_meanwhile(storage.table.name());
}

Task<std::optional<uint64_t>> stream_attribute(Storage& storage, Item key, std::string attribute, AsyncSink sink) {
  const auto require_bytes = [&attribute](Encoding encoding) {
    if (encoding != Encoding::json) return;
    throw Error(Errc::invalid_argument, fmt::format("'{}' is neither a String nor Binary", attribute),
                "get it as part of the item");
  };
  uint64_t given = 0;
  const AsyncSink counting = [&](std::string_view piece) {
    given += piece.size();
    return sink(piece);
  };
  const std::vector<std::string> wanted{attribute};

  // What the sink has been given cannot be taken back, so after that there is no starting over.
  for (int attempts = 0; attempts < max_attempts && given == 0; ++attempts) {
    const std::optional<Head> head = co_await read_head(storage.table, key);
    if (!head) co_return std::nullopt;
    VersionReader reader(storage, *head, key);
    if (head->manifest && head->manifest->entries.contains(attribute)) {
      require_bytes(head->manifest->entries.at(attribute).encoding);
      if (co_await reader.stream_entry(attribute, counting) == ReadOutcome::complete) co_return given;
    } else if (const std::optional<PackedAttributes> item = co_await reader.assemble(wanted)) {
      const PackedAttributes::Attribute* found = item->find(attribute);
      if (found == nullptr) co_return std::nullopt;
      require_bytes(found->encoding);
      co_await sink(found->bytes);
      co_return found->bytes.size();
    }
  }
  throw replaced_meanwhile(storage.table.name());
}

Task<Checked> check_testable(Storage& storage, const Head& head, const Item& key, const Names& tested) {
  if (!head.manifest) co_return Checked::head;
  std::vector<std::string> absent;
  for (const std::string& name : tested) {
    if (head.manifest->entries.contains(name)) throw untestable(storage.table.name(), name);
    if (!head.item.contains(name)) absent.push_back(name);
  }
  if (absent.empty() || !head.manifest->entries.contains(bundle_attribute)) co_return Checked::head;
  VersionReader reader(storage, head, key);
  const std::optional<PackedAttributes> bundled = co_await reader.assemble(absent);
  if (!bundled) throw replaced_meanwhile(storage.table.name());
  if (!bundled->attributes().empty()) throw untestable(storage.table.name(), bundled->attributes().front().name);
  co_return Checked::bundle;
}

}  // namespace tailrace::items
