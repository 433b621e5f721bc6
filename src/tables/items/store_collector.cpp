// The collector, which removes the parts that no head refers to.
#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "tables/items/chunk_census.hpp"
#include "tables/items/space_survey.hpp"
#include "tables/items/sparing.hpp"
#include "tables/items/store.hpp"

namespace tailrace::items {
namespace {

using dynamodb::find_text;

/// How long a table that was made again under its old name is given to get its items back.
constexpr std::chrono::days refill_time(35);

/// What may be garbage, each by the id of its part or generation.
struct Suspects {
  std::multimap<std::string, Item> claims;
  Pieces<Item> chunks;
  Pieces<std::string> objects;
  /// By key.
  std::map<std::string, uint64_t> object_bytes;
  std::multimap<std::string, s3::Upload> uploads;
  /// Chunks that are not this region's to collect.
  std::map<std::string, SparedParts> foreign;

  /// An upload is never needed: an object that a head refers to is complete. Nor is the mark of a part that is live,
  /// as it is when an old head has been put back.
  void spare(const std::set<std::string>& live_parts) {
    for (const std::string& part : live_parts) {
      chunks.spare(part);
      objects.spare(part);
      foreign.erase(part);
    }
  }

  std::map<std::string, uint64_t> bytes_to_remove() const {
    std::map<std::string, uint64_t> sizes;
    for (const auto& [part, key] : objects.keys) sizes.emplace(key, object_bytes.at(key));
    return sizes;
  }

  std::vector<SparedParts> count_foreign() const {
    std::map<std::string, SparedParts> by_detail;
    for (const auto& [part, why] : foreign) ++by_detail.try_emplace(why.detail, why).first->second.parts;
    return std::views::values(by_detail) | std::ranges::to<std::vector>();
  }
};

dynamodb::Expressions only_our_items(const TableShape& shape) {
  dynamodb::Expressions wanted{
      .filter = "attribute_exists(#manifest) OR attribute_exists(#part) OR attribute_exists(#claim)",
      .projection = "#manifest, #part, #claim",
      .names = {{"#manifest", manifest_attribute}, {"#part", part_attribute}, {"#claim", claim_attribute}}};
  // DynamoDB refuses a projection that has one attribute twice.
  std::set<std::string> more{shape.keys().partition_key, shape.last_key(), region_attribute, replication_attribute};
  if (!shape.ttl.empty()) more.insert(shape.ttl);
  for (const std::string& name : more) {
    const std::string placeholder = fmt::format("#name{}", wanted.names.size());
    wanted.names.emplace(placeholder, name);
    wanted.projection += ", " + placeholder;
  }
  return wanted;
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

/// What one run goes by.
struct Rules {
  const TableShape& shape;
  const GarbageOptions& options;
  std::string region;
  /// What began after this is in its grace.
  WallTime cutoff;

  bool ignores(SpareReason reason) const { return std::ranges::contains(options.ignored, reason); }
};

/// An item is ours only if its key is the one that its marker implies.
void note_suspect(const Item& item, const Rules& rules, Suspects& suspects) {
  const TableShape& shape = rules.shape;
  const Item key = shape.key_of(item);
  const std::string part = find_text(item, part_attribute);
  const std::string generation = find_text(item, claim_attribute);
  const AttributeValue& name = key.at(shape.last_key());
  std::optional<SparedParts> foreign = foreign_origin(item, part.empty() ? generation : part, shape, rules.region);
  if (foreign && rules.ignores(foreign->reason)) foreign.reset();

  if (time_of(part) && is_chunk_name(name, part)) {
    if (foreign) {
      suspects.foreign.emplace(part, *foreign);
    } else {
      suspects.chunks.note(part, key, rules.cutoff);
    }
  }
  if (const auto since = time_of_chunk_mark(name, part); since && time_of(part)) {
    suspects.chunks.note_mark(part, key, *since, shape.history.created);
  }
  if (!foreign && is_before(generation, rules.cutoff) && generation == generation_of(generation) &&
      key_digest(key) == key_digest(claim_key(key, shape.last_key(), generation))) {
    suspects.claims.emplace(generation, key);
  }
}

Task<> list_suspects(s3::Bucket bucket, std::string prefix, const Rules& rules, Suspects& suspects) {
  const WallTime cutoff = rules.cutoff;
  const auto part_in = [&prefix](std::string_view key) {
    return part_of_object(key.substr(prefix.size())).value_or("");
  };
  const std::vector<s3::Upload> uploads = co_await bucket.list_uploads(prefix);
  for (const s3::Upload& upload : uploads) {
    if (std::string part = part_in(upload.key); is_before(part, cutoff)) suspects.uploads.emplace(part, upload);
  }
  const std::vector<s3::Object> objects = co_await bucket.list(prefix);
  for (const auto& [key, bytes] : objects) {
    if (const std::optional<WallTime> since = time_of_object_mark(key)) {
      const std::string part = part_in(std::string_view(key).substr(0, std::max(key.rfind('.'), prefix.size())));
      if (!part.empty()) suspects.objects.note_mark(part, key, *since, rules.shape.history.created);
    } else if (const std::string part = part_in(key); !part.empty()) {
      suspects.objects.note(part, key, cutoff);
      suspects.object_bytes.emplace(key, bytes);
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

Task<> sweep_table(MeteredTable& table, Parts& parts, const TableShape& shape, const Pieces<Item>& chunks,
                   WallTime now) {
  for (const auto& [part, key] : chunks.unmarked) {
    Write mark{.item = chunk_mark_key(key, shape.last_key(), part, now)};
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

Task<> sweep_bucket(s3::Bucket bucket, const Suspects& suspects, WallTime now, SpaceSurvey& space) {
  for (const auto& [part, upload] : suspects.uploads) co_await bucket.abort_upload(upload);
  for (const auto& [part, key] : suspects.objects.unmarked) co_await bucket.put(object_mark_name(key, now), "");
  for (const auto& [part, key] : suspects.objects.keys) space.note_delete(co_await bucket.remove(key));
  for (const auto& [part, key] : suspects.objects.marks) co_await bucket.remove(key);
}

/// Keeps the objects that something other than the table may need, and says what. Windows count back from `now`.
Task<std::vector<SparedParts>> spare_objects(Pieces<std::string>& objects, MeteredTable& table, Parts& parts,
                                             const aws::Access& access, const Rules& rules, WallTime now) {
  std::vector<SparedParts> spared;
  if (objects.keys.empty() && objects.waiting.empty()) co_return spared;
  const TableShape& shape = rules.shape;
  std::vector<Hold> holds = co_await find_holds(table.runtime(), access, table.name(), shape, now - rules.options.grace,
                                                rules.options.ignored);
  // The folder goes by the table's ARN, which one that is made again inherits. While it is being refilled from a dump
  // or a copy, the objects of all the items that are yet to come look unused.
  const WallTime refilled = shape.history.created + refill_time;
  if (rules.options.grace > 0s && now < refilled && !rules.ignores(SpareReason::earlier_table)) {
    holds.push_back({.reason = SpareReason::earlier_table,
                     .detail = "they are older than the table, and are kept until " + format_time(refilled),
                     .until = shape.history.created - 1ms});
  }
  spared = keep_held_objects(objects, holds);
  if (!rules.ignores(SpareReason::copy)) {
    spared.append_range(
        co_await spare_copied_objects(objects, table, parts, shape, rules.options.read_units_per_second));
  }
  co_return spared;
}

void check_collectable(const TableShape& shape, std::string_view table, const GarbageOptions& options) {
  if (std::ranges::contains(options.ignored, SpareReason::other_region)) {
    throw Error(Errc::invalid_argument, "another region's chunks cannot be collected here", "collect in that region");
  }
  if (!shape.description.ready) {
    throw Error(Errc::conflict, fmt::format("table '{}' is not active, and may not have all its items yet", table),
                "collect once it is active");
  }
}

}  // namespace

Task<> Store::mend_expiry(const Item& key, const TableShape& shape) {
  const std::optional<Head> head = co_await read_head(key);
  if (!head || !head->manifest) co_return;
  for (const auto& [name, entry] : head->manifest->entries) co_await parts_.extend_life(entry, shape, key, head->item);
}

Task<GarbageReport> Store::collect_garbage(GarbageOptions options) {
  TableShape shape = co_await table_.shape();
  check_collectable(shape, table_.name(), options);
  // The service's time is the Date of its last reply. So that neither one odd Date nor our own clock can cut a wait
  // short, a wait begins at the later of the two, and is measured up to the earlier.
  const WallTime now = std::min(table_.service_time(), table_.runtime().wall_time());
  // The service's clock is known only to the second, so no grace at all must not depend on it.
  const Rules rules{shape, options, table_.client().region(),
                    options.grace > 0s ? now - options.grace : WallTime::max() - 1ms};

  // Objects come first. Each was claimed before it was written, so the scan then sees its claim if that still exists.
  Suspects suspects;
  if (!options_.bucket.empty()) co_await list_suspects(parts_.bucket(), parts_.object_prefix(shape), rules, suspects);
  LiveParts live;
  ChunkCensus census(shape, now);
  bool first_scan = true;
  const auto on_page = [&](const std::vector<Item>& page) {
    for (const Item& item : page) {
      shape.history.global |= item.contains(replication_attribute);
      live.note(item, shape, parts_);
      if (!first_scan) continue;
      note_suspect(item, rules, suspects);
      census.note(item);
    }
  };
  co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
  suspects.spare(live.ids);
  live.places.erase({options_.bucket, options_.object_prefix});
  for (const auto& [bucket, prefix] : live.places) {
    log_.warning("table '{}' has objects in bucket '{}' under the prefix '{}'; give both to collect there",
                 table_.name(), bucket, prefix);
  }

  const std::vector<Item> outliving = census.outliving_their_chunks();
  if (options.remove) {
    for (const Item& key : outliving) co_await mend_expiry(key, shape);
    co_await delete_claims(table_, shape, suspects);
    // No suspect can be committed any more, so one more look settles which of them were in time.
    first_scan = false;
    if (!suspects.chunks.keys.empty() || !suspects.objects.keys.empty()) {
      co_await table_.scan(only_our_items(shape), true, options.read_units_per_second, on_page);
      suspects.spare(live.ids);
    }
  }
  // However old a part is, its head may have been replaced a moment ago, and still be with a reader.
  if (options.grace > 0s) {
    suspects.chunks.hold_back(rules.cutoff);
    suspects.objects.hold_back(rules.cutoff);
  }
  for (const auto& [part, why] : suspects.foreign) suspects.chunks.keep(part);
  std::vector<SparedParts> spared = co_await spare_objects(suspects.objects, table_, parts_, access_, rules, now);
  spared.append_range(suspects.count_foreign());
  SpaceSurvey space;
  if (!options_.bucket.empty())
    co_await space.look(parts_.bucket(), parts_.object_prefix(shape), suspects.bytes_to_remove());

  if (options.remove) {
    const WallTime marked = std::max(table_.service_time(), table_.runtime().wall_time());
    co_await sweep_table(table_, parts_, shape, suspects.chunks, marked);
    if (!options_.bucket.empty()) co_await sweep_bucket(parts_.bucket(), suspects, marked, space);
  }
  co_return GarbageReport{.unfinished_writes = suspects.claims.size(),
                          .chunks = suspects.chunks.keys.size(),
                          .objects = suspects.objects.keys.size(),
                          .uploads = suspects.uploads.size(),
                          .parts_in_grace = suspects.chunks.waiting.size() + suspects.objects.waiting.size(),
                          .spared = std::move(spared),
                          .mended_items = outliving.size(),
                          .space = options_.bucket.empty() ? BucketSpace() : space.result()};
}

}  // namespace tailrace::items
