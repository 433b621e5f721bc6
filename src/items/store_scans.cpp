// The collector and the audit.
#include <algorithm>

#include "dynamodb/attributes.hpp"
#include "dynamodb/item_size.hpp"
#include "items/store.hpp"

namespace tailrace::items {
namespace {

using dynamodb::find_text;

constexpr size_t largest_items_shown = 20;

/// What may be garbage, each by the id of its part or generation.
struct Suspects {
  std::multimap<std::string, Item> claims;
  std::multimap<std::string, Item> chunks;
  std::multimap<std::string, std::string> objects;
  std::multimap<std::string, s3::Upload> uploads;

  /// An upload is never needed: an object that a head refers to is complete.
  void spare(const std::set<std::string>& live_parts) {
    for (const std::string& part : live_parts) {
      chunks.erase(part);
      objects.erase(part);
    }
  }
};

dynamodb::Expressions only_our_items(const TableShape& shape) {
  return {.filter = "attribute_exists(#manifest) OR attribute_exists(#part) OR attribute_exists(#claim)",
          .projection = shape.keys().sort_key.empty() ? "#first, #manifest, #part, #claim"
                                                      : "#first, #last, #manifest, #part, #claim",
          .names = {{"#first", shape.keys().partition_key},
                    {"#last", shape.last_key()},
                    {"#manifest", manifest_attribute},
                    {"#part", part_attribute},
                    {"#claim", claim_attribute}}};
}

/// Throws for a manifest that it cannot read, which must stop the collector: it might refer to anything.
void note_live_parts(const Item& item, std::set<std::string>& live_parts) {
  if (const std::optional<Manifest> manifest = read_manifest(item)) {
    for (const auto& [name, entry] : manifest->entries) live_parts.insert(entry.part);
  }
}

bool is_before(std::string_view id, WallTime cutoff) { return time_of(id).value_or(WallTime::max()) <= cutoff; }

/// An item is ours only if its key is the one that its marker implies.
void note_suspect(const Item& item, const TableShape& shape, WallTime cutoff, Suspects& suspects) {
  const Item key = shape.key_of(item);
  const std::string part = find_text(item, part_attribute);
  const std::string generation = find_text(item, claim_attribute);
  if (is_before(part, cutoff) && is_chunk_name(key.at(shape.last_key()), part)) suspects.chunks.emplace(part, key);
  if (is_before(generation, cutoff) && generation == generation_of(generation) &&
      key_digest(key) == key_digest(claim_key(key, shape.last_key(), generation))) {
    suspects.claims.emplace(generation, key);
  }
}

Task<> list_suspects(s3::Bucket bucket, std::string prefix, WallTime cutoff, Suspects& suspects) {
  const auto part_in = [&prefix](std::string_view key) {
    return part_of_object(key.substr(prefix.size())).value_or("");
  };
  const std::vector<s3::Upload> uploads = co_await bucket.list_uploads(prefix);
  for (const s3::Upload& upload : uploads) {
    if (std::string part = part_in(upload.key); is_before(part, cutoff)) suspects.uploads.emplace(part, upload);
  }
  std::vector<std::string> keys = co_await bucket.list(prefix);
  for (std::string& key : keys) {
    if (std::string part = part_in(key); is_before(part, cutoff)) suspects.objects.emplace(part, std::move(key));
  }
}

Task<> delete_claims(MeteredTable& table, const TableShape& shape, const Suspects& suspects) {
  std::map<std::string, Item> claims(suspects.claims.begin(), suspects.claims.end());
  // A scan takes time, so it can see a chunk and yet have passed the place of its claim before that was made.
  for (const auto& [part, key] : suspects.chunks) {
    claims.try_emplace(generation_of(part), claim_key(key, shape.last_key(), generation_of(part)));
  }
  for (const auto& [generation, key] : claims) {
    Write removal{Write::Kind::remove, key};
    co_await table.write(std::move(removal));
  }
}

void add_cost(AuditReport::Cost& cost, size_t bytes) {
  cost.bytes += bytes;
  cost.write_units += dynamodb::write_units(bytes);
  cost.read_units += dynamodb::read_units(bytes);
}

/// The size of the item with each attribute compressed that gains by it.
size_t compressed_size(const Item& item, const ItemSize& size, const Room& room, const ItemStoreOptions& options) {
  // The manifest as it is with names of ordinary length.
  constexpr size_t usual_manifest_bytes = 100;
  size_t bytes = size.bytes + usual_manifest_bytes;
  for (const auto& [name, inline_bytes] : size.attributes) {
    if (inline_bytes <= entry_overhead) break;
    const auto rule = options.forms.find(name);
    if (room.untouchable.contains(name) || name.starts_with(manifest_attribute) ||
        (rule != options.forms.end() && rule->second == ItemForm::inlined)) {
      continue;
    }
    const AttributeValue& value = item.at(name);
    const size_t packed =
        compress(options.compression, raw_bytes(value) ? *raw_bytes(value) : typed_json(value)).size();
    bytes -= inline_bytes - std::min(inline_bytes, entry_overhead + 2 * name.size() + packed);
  }
  return std::min(bytes, size.bytes);
}

}  // namespace

Task<GarbageReport> Store::collect_garbage(GarbageOptions options) {
  const TableShape shape = co_await table_.shape();
  // The service's clock is known only to the second, so no grace at all must not depend on it.
  const WallTime cutoff = options.grace > 0s ? table_.service_time() - options.grace : WallTime::max() - 1ms;

  // Objects come first. Each was claimed before it was written, so the scan then sees its claim if that still exists.
  Suspects suspects;
  if (!options_.bucket.empty()) co_await list_suspects(parts_.bucket(), parts_.object_prefix(shape), cutoff, suspects);
  std::set<std::string> live_parts;
  bool first_scan = true;
  const auto on_page = [&](const std::vector<Item>& page) {
    for (const Item& item : page) {
      note_live_parts(item, live_parts);
      if (first_scan) note_suspect(item, shape, cutoff, suspects);
    }
  };
  co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
  suspects.spare(live_parts);

  if (options.remove) {
    co_await delete_claims(table_, shape, suspects);
    // No suspect can be committed any more, so one more look settles which of them were in time.
    first_scan = false;
    if (!suspects.chunks.empty() || !suspects.objects.empty()) {
      co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
      suspects.spare(live_parts);
    }
    for (const auto& [part, key] : suspects.chunks) {
      Write removal{Write::Kind::remove, key};
      co_await parts_.write_paced(std::move(removal), shape, chunk_bytes);
    }
    for (const auto& [part, upload] : suspects.uploads) co_await parts_.bucket().abort_upload(upload);
    for (const auto& [part, key] : suspects.objects) co_await parts_.bucket().remove(key);
  }
  co_return GarbageReport{suspects.claims.size(), suspects.chunks.size(), suspects.objects.size(),
                          suspects.uploads.size()};
}

Task<AuditReport> Store::audit(AuditOptions options) {
  const TableShape shape = co_await table_.shape();
  const Room room = shape.room();
  AuditReport report;
  for (const size_t kilobytes : {1UZ, 4UZ, 16UZ, 64UZ, 256UZ, 400UZ}) report.distribution.push_back({kilobytes * 1024});

  const auto on_page = [&](const std::vector<Item>& page) {
    for (const Item& item : page) {
      const ItemSize size = measure_item(item);
      ++report.items;
      ++std::ranges::lower_bound(report.distribution, std::min(size.bytes, ItemSize::limit), {},
                                 &AuditReport::Band::up_to_bytes)
            ->items;
      add_cost(report.now, size.bytes);
      add_cost(report.compressed, compressed_size(item, size, room, options_));
      if (static_cast<double>(size.bytes) <= options_.warning_share * ItemSize::limit) continue;
      ++report.near_limit;
      report.largest.push_back({shape.key_of(item), size.bytes, size.attributes.front()});
      std::ranges::stable_sort(report.largest, std::greater(), &AuditReport::LargeItem::bytes);
      if (report.largest.size() > largest_items_shown) report.largest.pop_back();
    }
    if (options.progress) options.progress(report.items);
  };
  co_await table_.scan({}, false, options.read_units_per_second, on_page);
  co_return report;
}

}  // namespace tailrace::items
