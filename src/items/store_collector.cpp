// The collector, which removes the parts that no head refers to.
#include <algorithm>

#include "dynamodb/attributes.hpp"
#include "items/store.hpp"

namespace tailrace::items {
namespace {

using dynamodb::find_text;

bool is_before(std::string_view id, WallTime cutoff) { return time_of(id).value_or(WallTime::max()) <= cutoff; }

/// The chunks or the objects that may be garbage, and the marks beside them, each by the id of its part.
template <class Key>
struct Pieces {
  std::multimap<std::string, Key> keys;
  std::multimap<std::string, Key> marks;
  std::map<std::string, WallTime> unused_since;
  /// One key of each part that `hold_back` found no mark for.
  std::map<std::string, Key> unmarked;
  /// The parts that are still in their grace.
  std::set<std::string> waiting;

  /// The id must be one of ours.
  void note(const std::string& part, Key key, WallTime cutoff) {
    if (is_before(part, cutoff)) {
      keys.emplace(part, std::move(key));
    } else {
      waiting.insert(part);
    }
  }

  void spare(const std::string& part) {
    keys.erase(part);
    waiting.erase(part);
  }

  void note_mark(const std::string& part, Key key, WallTime since) {
    marks.emplace(part, std::move(key));
    unused_since[part] = std::max(unused_since[part], since);
  }

  /// Spares the parts that were not marked by `cutoff`, with their marks.
  void hold_back(WallTime cutoff) {
    for (const auto& [part, key] : keys) {
      const auto marked = unused_since.find(part);
      if (marked == unused_since.end()) unmarked.emplace(part, key);
      if (marked == unused_since.end() || marked->second > cutoff) waiting.insert(part);
    }
    for (const std::string& part : waiting) {
      keys.erase(part);
      marks.erase(part);
    }
  }
};

/// What may be garbage, each by the id of its part or generation.
struct Suspects {
  std::multimap<std::string, Item> claims;
  Pieces<Item> chunks;
  Pieces<std::string> objects;
  std::multimap<std::string, s3::Upload> uploads;

  /// An upload is never needed: an object that a head refers to is complete. Nor is the mark of a part that is live,
  /// as it is when an old head has been put back.
  void spare(const std::set<std::string>& live_parts) {
    for (const std::string& part : live_parts) {
      chunks.spare(part);
      objects.spare(part);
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

struct LiveParts {
  std::set<std::string> ids;
  /// The bucket and the prefix of each of this table's objects.
  std::set<std::pair<std::string, std::string>> places;

  /// Throws for a manifest that it cannot read, which must stop the collector: it might refer to anything.
  void note(const Item& item, const TableShape& shape, const Parts& parts) {
    const std::optional<Manifest> manifest = read_manifest(item);
    if (!manifest) return;
    for (const auto& [name, entry] : manifest->entries) {
      ids.insert(entry.part);
      if (entry.form != ItemForm::offloaded) continue;
      if (const auto prefix = parts.prefix_of(entry, shape, shape.key_of(item))) places.emplace(entry.bucket, *prefix);
    }
  }
};

/// An item is ours only if its key is the one that its marker implies.
void note_suspect(const Item& item, const TableShape& shape, WallTime cutoff, Suspects& suspects) {
  const Item key = shape.key_of(item);
  const std::string part = find_text(item, part_attribute);
  const std::string generation = find_text(item, claim_attribute);
  const AttributeValue& name = key.at(shape.last_key());
  if (time_of(part) && is_chunk_name(name, part)) suspects.chunks.note(part, key, cutoff);
  if (const auto since = time_of_chunk_mark(name, part); since && time_of(part)) {
    suspects.chunks.note_mark(part, key, *since);
  }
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
  const std::vector<std::string> keys = co_await bucket.list(prefix);
  for (const std::string& key : keys) {
    if (const std::optional<WallTime> since = time_of_object_mark(key)) {
      const std::string part = part_in(std::string_view(key).substr(0, std::max(key.rfind('.'), prefix.size())));
      if (!part.empty()) suspects.objects.note_mark(part, key, *since);
    } else if (const std::string part = part_in(key); !part.empty()) {
      suspects.objects.note(part, key, cutoff);
    }
  }
}

Task<> delete_claims(MeteredTable& table, const TableShape& shape, const Suspects& suspects) {
  std::map<std::string, Item> claims(suspects.claims.begin(), suspects.claims.end());
  // A scan takes time, so it can see a chunk and yet have passed the place of its claim before that was made.
  for (const auto& [part, key] : suspects.chunks.keys) {
    claims.try_emplace(generation_of(part), claim_key(key, shape.last_key(), generation_of(part)));
  }
  for (const auto& [generation, key] : claims) {
    Write removal{Write::Kind::remove, key};
    co_await table.write(std::move(removal));
  }
}

Task<> sweep_table(MeteredTable& table, Parts& parts, const TableShape& shape, const Pieces<Item>& chunks) {
  for (const auto& [part, key] : chunks.unmarked) {
    Write mark{.item = chunk_mark_key(key, shape.last_key(), part, table.service_time())};
    mark.item.emplace(part_attribute, part);
    co_await table.write(std::move(mark));
  }
  for (const auto& [part, key] : chunks.keys) {
    Write removal{Write::Kind::remove, key};
    co_await parts.write_paced(std::move(removal), shape, chunk_bytes);
  }
  for (const auto& [part, key] : chunks.marks) {
    Write removal{Write::Kind::remove, key};
    co_await table.write(std::move(removal));
  }
}

Task<> sweep_bucket(s3::Bucket bucket, const Suspects& suspects, WallTime now) {
  for (const auto& [part, upload] : suspects.uploads) co_await bucket.abort_upload(upload);
  for (const auto& [part, key] : suspects.objects.unmarked) co_await bucket.put(object_mark_name(key, now), "");
  for (const auto& [part, key] : suspects.objects.keys) co_await bucket.remove(key);
  for (const auto& [part, key] : suspects.objects.marks) co_await bucket.remove(key);
}

}  // namespace

Task<GarbageReport> Store::collect_garbage(GarbageOptions options) {
  const TableShape shape = co_await table_.shape();
  // The service's clock is known only to the second, so no grace at all must not depend on it.
  const WallTime cutoff = options.grace > 0s ? table_.service_time() - options.grace : WallTime::max() - 1ms;

  // Objects come first. Each was claimed before it was written, so the scan then sees its claim if that still exists.
  Suspects suspects;
  if (!options_.bucket.empty()) co_await list_suspects(parts_.bucket(), parts_.object_prefix(shape), cutoff, suspects);
  LiveParts live;
  bool first_scan = true;
  const auto on_page = [&](const std::vector<Item>& page) {
    for (const Item& item : page) {
      live.note(item, shape, parts_);
      if (first_scan) note_suspect(item, shape, cutoff, suspects);
    }
  };
  co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
  suspects.spare(live.ids);
  live.places.erase({options_.bucket, options_.object_prefix});
  for (const auto& [bucket, prefix] : live.places) {
    log_.warning("table '{}' has objects in bucket '{}' under the prefix '{}'; give both to collect there",
                 table_.name(), bucket, prefix);
  }

  if (options.remove) {
    co_await delete_claims(table_, shape, suspects);
    // No suspect can be committed any more, so one more look settles which of them were in time.
    first_scan = false;
    if (!suspects.chunks.keys.empty() || !suspects.objects.keys.empty()) {
      co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
      suspects.spare(live.ids);
    }
  }
  // However old a part is, its head may have been replaced a moment ago, and still be with a reader or in a backup.
  if (options.grace > 0s) {
    suspects.chunks.hold_back(cutoff);
    suspects.objects.hold_back(cutoff);
  }
  if (options.remove) {
    co_await sweep_table(table_, parts_, shape, suspects.chunks);
    if (!options_.bucket.empty()) co_await sweep_bucket(parts_.bucket(), suspects, table_.service_time());
  }
  co_return GarbageReport{.unfinished_writes = suspects.claims.size(),
                          .chunks = suspects.chunks.keys.size(),
                          .objects = suspects.objects.keys.size(),
                          .uploads = suspects.uploads.size(),
                          .parts_in_grace = suspects.chunks.waiting.size() + suspects.objects.waiting.size()};
}

}  // namespace tailrace::items
