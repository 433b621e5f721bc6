// The store's writes.
#include "items/store.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "dynamodb/item_size.hpp"
#include "items/condition.hpp"
#include "runtime/backoff.hpp"

namespace tailrace::items {
namespace {

using dynamodb::Expressions;

constexpr int max_attempts = 8;
constexpr size_t max_prefix_bytes = 200;
/// UpdateItem counts its clauses towards the item limit in most regions.
constexpr size_t update_headroom = 64;

ItemStoreOptions checked(ItemStoreOptions options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw Error(Errc::invalid_argument, rule);
  };
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_/";
  const std::string& prefix = options.object_prefix;
  require(!options.table.empty(), "the item store needs the name of a table");
  require(prefix.size() <= max_prefix_bytes && prefix.find_first_not_of(safe) == std::string::npos &&
              !prefix.starts_with('/') && !prefix.contains("//"),
          "the object prefix must be a path of up to 200 letters, digits, '-' and '_', such as items/");
  require(options.warning_share > 0 && options.warning_share <= 1, "the warning share must be above 0 and at most 1");
  require(options.partition_write_units_per_second >= 1, "a partition needs at least 1 write unit a second");
  if (!options.bucket.empty()) s3::check_bucket_name(options.bucket);
  return options;
}

void check_not_reserved(std::string_view name) {
  if (!name.starts_with(manifest_attribute)) return;
  throw Error(Errc::invalid_argument, fmt::format("the attribute name '{}' is reserved", name),
              fmt::format("use one that does not begin with {}", manifest_attribute));
}

size_t checked_size(const Item& item) {
  if (const auto ours = item.lower_bound(manifest_attribute); ours != item.end()) check_not_reserved(ours->first);
  return dynamodb::item_size(item);
}

Expressions expressions_of(ItemCondition condition) {
  return {.condition = std::move(condition.expression),
          .values = std::move(condition.values),
          .names = std::move(condition.names)};
}

Error contended(std::string_view table) {
  return {Errc::conflict, fmt::format("other writers keep changing an item in table '{}'", table)};
}

Error condition_failed(std::string_view table) {
  return {Errc::condition_failed, fmt::format("the condition on a write to table '{}' does not hold", table)};
}

std::optional<AttributeValue> value_of(const Item& item, std::string_view name) {
  const auto found = item.find(name);
  return found == item.end() ? std::nullopt : std::optional(found->second);
}

std::string id_of(const std::optional<Manifest>& manifest) { return manifest ? manifest->id : ""; }

Expressions only_manifest() { return {.projection = "#manifest", .names = {{"#manifest", manifest_attribute}}}; }

}  // namespace

/// One write of a head, with the parts that must be in place before it.
struct Store::Change {
  TableShape shape;
  Item key;
  Plan plan;
  Expressions expressions;
  /// Begins with the entries that an update keeps.
  Manifest manifest{};
  /// The attribute, if this is an update.
  std::string updated{};
  /// The attribute that `source` gives, if any.
  std::string streamed{};
  ByteSource source{};
  /// The TTL, for the chunks.
  Item chunk_extras{};

  bool has_parts() const { return !plan.payloads.empty() || source; }
  Item claim() const { return claim_key(key, shape.last_key(), manifest.id); }

  void inherit_ttl(const Item& head, WallTime now) {
    if (expiry_of(head, shape.ttl, now)) chunk_extras.insert(*head.find(shape.ttl));
  }

  /// Carrying entries over is safe only if the head still has them, or their parts may be gone. New chunks copy the
  /// head's TTL, which can change without a manifest to show it.
  void require_unchanged(const Head& head) {
    std::string guard = head.manifest ? "#tailrace.#tailrace_id = :tailrace_seen"
                                      : "attribute_exists(#tailrace_key) AND attribute_not_exists(#tailrace)";
    if (has_parts() && !shape.ttl.empty()) {
      const std::optional<AttributeValue> ttl = value_of(head.item, shape.ttl);
      guard += ttl ? " AND #tailrace_ttl = :tailrace_ttl" : " AND attribute_not_exists(#tailrace_ttl)";
      if (ttl) expressions.values.emplace(":tailrace_ttl", *ttl);
    }
    expressions.names.insert({{"#tailrace", manifest_attribute},
                              {"#tailrace_id", "id"},
                              {"#tailrace_key", shape.last_key()},
                              {"#tailrace_ttl", shape.ttl}});
    expressions.values.emplace(":tailrace_seen", id_of(head.manifest));
    also_require(expressions, guard);
  }

  Write head_write() {
    for (const auto& [name, entry] : plan.entries) manifest.entries.insert_or_assign(name, entry);
    manifest.sort_key = shape.keys().sort_key;
    manifest.ttl = shape.ttl;
    const bool ordinary = manifest.entries.empty();
    if (updated.empty()) {
      if (!ordinary) plan.head.insert_or_assign(manifest_attribute, manifest.to_value());
      return {Write::Kind::put, plan.head, expressions};
    }
    Write write{Write::Kind::update, key, expressions};
    const bool moved = !plan.head.contains(updated);
    if (!moved) write.expressions.values.emplace(":tailrace_value", plan.head.at(updated));
    write.expressions.values.emplace(":tailrace_manifest", manifest.to_value());
    write.expressions.names.emplace("#tailrace_name", updated);
    write.expressions.update = moved      ? "SET #tailrace = :tailrace_manifest REMOVE #tailrace_name"
                               : ordinary ? "SET #tailrace_name = :tailrace_value REMOVE #tailrace"
                                          : "SET #tailrace_name = :tailrace_value, #tailrace = :tailrace_manifest";
    return write;
  }
};

Store::Store(aws::Client& dynamodb, aws::Client& s3, ItemStoreOptions options)
    : options_(checked(std::move(options))),
      log_(options_.log),
      table_(dynamodb, options_.table),
      parts_(table_, s3, options_) {}

bool stays_inline(const Item& item, size_t bytes, const Room& room, const ItemStoreOptions& options) {
  return bytes <= std::min(room.limit, options.target_bytes) &&
         std::ranges::none_of(options.forms, [&item](const auto& rule) {
           return rule.second != ItemForm::inlined && item.contains(rule.first);
         });
}

void Store::note_size(const Item& head, size_t bytes) {
  if (static_cast<double>(bytes) <= options_.warning_share * ItemSize::limit) return;
  ++table_.usage().items_near_limit;
  if (table_.runtime().now() < next_warning_) return;
  next_warning_ = table_.runtime().now() + 1min;
  const AttributeSize largest = measure_item(head).attributes.front();
  log_.warning("an item in table '{}' takes {} bytes, {}% of the limit; its largest attribute is '{}', with {}",
               table_.name(), bytes, bytes * 100 / ItemSize::limit, largest.name, largest.bytes);
}

Task<WriteReport> Store::put(Item item, ItemCondition condition) {
  const size_t bytes = checked_size(item);
  if (stays_inline(item, bytes, {}, options_)) {
    Write write{Write::Kind::put, item, expressions_of(condition)};
    Result<WriteOutcome> outcome = co_await attempt(write_head(std::move(write), !options_.keep_replaced_parts));
    if (outcome) {
      if (!outcome->applied)
        throw outcome->maybe_applied ? unknown_outcome(table_.name()) : condition_failed(table_.name());
      note_size(item, bytes);
      co_await release(std::move(outcome->old));
      co_return WriteReport{bytes};
    }
    // A local index lowers the limit. Finding that out only now spares ordinary puts a request.
    if (outcome.error().service_code() != "ValidationException") throw Error(outcome.error());
    const TableShape shape = co_await table_.shape();
    shape.key_of(item);
    if (!is_too_large(outcome.error()) || bytes <= shape.room().limit) throw Error(outcome.error());
  }
  co_return co_await put_large(std::move(item), std::move(condition), {}, {});
}

Task<WriteReport> Store::put_stream(Item item, std::string attribute, ByteSource source, ItemCondition condition) {
  item.insert_or_assign(attribute, AttributeValue());
  checked_size(item);
  const auto rule = options_.forms.find(attribute);
  const bool may_offload =
      !options_.bucket.empty() && (rule == options_.forms.end() || rule->second == ItemForm::offloaded);
  const size_t most_buffered = may_offload ? transfer_bytes : max_partitioned_bytes;
  std::string start = read_up_to(source, most_buffered + 1);
  if (start.size() <= most_buffered) {
    item[attribute] = AttributeValue::Binary{std::move(start)};
    co_return co_await put(std::move(item), std::move(condition));
  }
  if (!may_offload) {
    throw Error(Errc::limit_exceeded, fmt::format("'{}' takes more than 32 MiB, which only S3 can hold", attribute),
                "give a bucket, and allow the attribute to be offloaded");
  }
  item.erase(attribute);
  ByteSource whole = [&source, &start, offset = 0UZ](std::span<char> buffer) mutable {
    if (offset == start.size()) return source(buffer);
    const size_t count = start.copy(buffer.data(), buffer.size(), offset);
    offset += count;
    return count;
  };
  co_return co_await put_large(std::move(item), std::move(condition), std::move(attribute), std::move(whole));
}

Task<Plan> Store::plan(Item item, Room room) {
  return table_.runtime().offload(Pool::compute, [whole = std::move(item), room, options = options_]() mutable {
    return plan_item(std::move(whole), room, options);
  });
}

Task<WriteReport> Store::put_large(Item item, ItemCondition condition, std::string streamed, ByteSource source) {
  check_fits_memory(dynamodb::item_size(item));
  Change change{.shape = co_await table_.shape()};
  change.key = change.shape.key_of(item);
  change.expressions = expressions_of(std::move(condition));
  change.inherit_ttl(item, table_.service_time());
  Room room = change.shape.room();
  room.tested = tested_attributes(change.expressions);
  if (source && (room.untouchable.contains(streamed) || room.tested.contains(streamed))) {
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is a key, the TTL or in the condition, and cannot be streamed", streamed));
  }
  if (source) room.used = manifest_overhead + entry_overhead + object_overhead + streamed.size();
  change.plan = co_await plan(std::move(item), std::move(room));
  if (source) change.plan.entries.emplace(streamed, Entry{.form = ItemForm::offloaded});
  change.streamed = streamed;
  change.source = std::move(source);

  if (!co_await apply(change)) throw condition_failed(table_.name());
  WriteReport report{dynamodb::item_size(change.plan.head), std::move(change.plan.placements)};
  if (change.source) {
    const uint64_t bytes = change.plan.entries.at(streamed).bytes;
    report.placements.push_back({streamed, ItemForm::offloaded, bytes, bytes, "it is a stream of more than 8 MiB"});
  }
  note_size(change.plan.head, report.item_bytes);
  co_return report;
}

Task<WriteReport> Store::update(Item key, std::string attribute, AttributeValue value, ItemCondition condition) {
  Item changed;
  changed.emplace(attribute, std::move(value));
  check_fits_memory(checked_size(changed));
  if (key.contains(attribute))
    throw Error(Errc::invalid_argument, fmt::format("the key '{}' cannot change", attribute));
  const TableShape shape = co_await table_.shape();

  Backoff backoff(20ms, 2s);
  bool cautious = false;
  std::optional<Head> head = co_await read_head(key);
  for (int attempts = 1; attempts <= max_attempts; ++attempts) {
    if (!head) throw Error(Errc::not_found, fmt::format("table '{}' has no item with that key", table_.name()));
    Change change{.shape = shape, .key = key, .expressions = expressions_of(condition), .updated = attribute};
    Task<std::optional<WriteReport>> updating = update_head(*head, std::move(change), changed, cautious);
    const Result<std::optional<WriteReport>> report = co_await attempt(std::move(updating));
    if (!report) {
      if (!is_too_large(report.error()) || std::exchange(cautious, true)) throw Error(report.error());
      continue;
    }
    if (*report) co_return **report;

    co_await table_.runtime().sleep(backoff.next(table_.runtime()));
    std::optional<Head> current = co_await read_head(key);
    const bool unchanged = current && id_of(current->manifest) == id_of(head->manifest) &&
                           value_of(current->item, shape.ttl) == value_of(head->item, shape.ttl);
    if (unchanged && !condition.expression.empty()) throw condition_failed(table_.name());
    head = std::move(current);
  }
  throw contended(table_.name());
}

Task<std::optional<WriteReport>> Store::update_head(const Head& head, Change change, Item changed, bool cautious) {
  Item after = head.item;
  after.erase(change.updated);
  Room room = change.shape.room();
  if (!cautious) room.limit = ItemSize::limit;
  room.used = dynamodb::item_size(after) + (cautious ? update_headroom : 0);
  room.tested = tested_attributes(change.expressions);
  room.may_bundle = false;
  co_await check_testable(head, change.key, room.tested);

  if (head.manifest) change.manifest = *head.manifest;
  change.manifest.entries.erase(change.updated);
  // The chunks keep their TTL while the table's is disabled, and it counts again once that is enabled.
  if (!change.manifest.ttl.empty()) {
    change.shape.ttl = change.manifest.ttl;
    room.untouchable.insert(change.shape.ttl);
  }
  change.inherit_ttl(head.item, table_.service_time());
  change.plan = co_await plan(changed, std::move(room));
  change.require_unchanged(head);
  if (change.updated == change.shape.ttl) {
    for (const auto& each : change.manifest.entries) {
      co_await parts_.extend_life(each.second, change.shape, change.key, changed);
    }
  }

  if (!co_await apply(change)) co_return std::nullopt;
  co_await release(head.item, change.updated);
  after.merge(change.plan.head);
  after.erase(manifest_attribute);
  if (!change.manifest.entries.empty()) after.emplace(manifest_attribute, change.manifest.to_value());
  WriteReport report{dynamodb::item_size(after), std::move(change.plan.placements)};
  note_size(after, report.item_bytes);
  co_return report;
}

Task<bool> Store::remove(Item key, ItemCondition condition) {
  Write removal{Write::Kind::remove, std::move(key), expressions_of(std::move(condition))};
  WriteOutcome outcome = co_await write_head(std::move(removal), true);
  if (!outcome.applied) throw outcome.maybe_applied ? unknown_outcome(table_.name()) : condition_failed(table_.name());
  const bool existed = outcome.old.has_value();
  if (!existed && outcome.maybe_applied) {
    throw Error(Errc::unavailable,
                fmt::format("a reply from table '{}' was lost: the item is gone, and this call may have deleted it",
                            table_.name()),
                "'item gc' removes any parts that it had");
  }
  co_await release(std::move(outcome.old));
  co_return existed;
}

Task<WriteOutcome> Store::write_head(Write write, bool return_old, std::optional<Item> claim) {
  const auto send = [&](Write each) {
    return claim ? table_.commit(std::move(each), *claim) : table_.write(std::move(each), return_old);
  };
  // An update has checked the head that it requires.
  const Names tested = write.kind == Write::Kind::update ? Names() : tested_attributes(write.expressions);
  if (tested.empty()) co_return co_await send(std::move(write));

  std::string cleared;
  for (int attempts = 0; attempts < max_attempts; ++attempts) {
    Write guarded = write;
    require_inline(guarded.expressions, tested, cleared);
    WriteOutcome outcome = co_await send(std::move(guarded));
    if (outcome.applied || outcome.maybe_applied || outcome.claim_was_gone) co_return outcome;

    const TableShape shape = co_await table_.shape();
    const Item key = shape.key_of(write.item);
    const std::optional<Item> item = co_await table_.get(key);
    if (!item) co_return outcome;
    const Head head{*item, read_manifest(*item)};
    const bool took_bundle = co_await check_testable(head, key, tested);
    if (!took_bundle || cleared == head.manifest->id) co_return outcome;
    cleared = head.manifest->id;
  }
  throw contended(table_.name());
}

Task<bool> Store::apply(Change& change) {
  const bool is_put = change.updated.empty();
  if (!change.has_parts()) {
    change.manifest.id = new_generation(table_.runtime(), table_.service_time());
    WriteOutcome outcome = co_await write_head(change.head_write(), is_put && !options_.keep_replaced_parts);
    if (!outcome.applied && outcome.maybe_applied) {
      if (co_await head_refers_to(change)) co_return true;
      throw unknown_outcome(table_.name());
    }
    co_await release(std::move(outcome.old));
    co_return outcome.applied;
  }

  // A transaction does not return what it replaced. Whatever is written in between is left to the collector.
  std::optional<Item> old;
  if (is_put && !options_.keep_replaced_parts) old = co_await table_.get(change.key, only_manifest());
  change.manifest.id = co_await claim_generation(change);
  const Result<WriteOutcome> outcome = co_await attempt(write_claimed(change));
  if (!outcome || !outcome->applied) {
    if (!co_await settle(change, outcome)) co_return false;
  }
  if (old) old->insert(change.key.begin(), change.key.end());
  co_await release(std::move(old));
  co_return true;
}

Task<std::string> Store::claim_generation(const Change& change) {
  for (int attempts = 0; attempts < max_attempts; ++attempts) {
    std::string generation = new_generation(table_.runtime(), table_.service_time());
    Write claim{.item = claim_key(change.key, change.shape.last_key(), generation)};
    claim.item.emplace(claim_attribute, generation);
    // An attempt that is still on its way could bring the claim back after the collector has deleted it.
    const WriteOutcome outcome = co_await table_.write(std::move(claim));
    if (!outcome.maybe_applied) co_return generation;
  }
  throw Error(Errc::unavailable, fmt::format("replies from table '{}' keep getting lost", table_.name()));
}

Task<WriteOutcome> Store::write_claimed(Change& change) {
  int number = 0;
  for (auto& [name, entry] : change.plan.entries) {
    if (entry.form == ItemForm::compressed) continue;
    parts_.locate(entry, fmt::format("{}-{}", change.manifest.id, number++), change.shape, change.key);
    if (name == change.streamed) {
      co_await parts_.upload(entry, change.source, change.key);
    } else {
      co_await parts_.write(entry, change.plan.payloads.at(name), change.shape, change.key, change.chunk_extras);
    }
  }
  co_return co_await write_head(change.head_write(), false, change.claim());
}

Task<bool> Store::head_refers_to(const Change& change) {
  const Result<std::optional<Item>> head = co_await attempt(table_.get(change.key, only_manifest()));
  if (!head) throw unknown_outcome(table_.name());
  const std::optional<Manifest> manifest = *head ? read_manifest(**head) : std::nullopt;
  const auto is_ours = [&change](const auto& each) { return generation_of(each.second.part) == change.manifest.id; };
  co_return manifest && (manifest->id == change.manifest.id || std::ranges::any_of(manifest->entries, is_ours));
}

// After a commit that did not report success: finds out whether it happened all the same, and if not, cleans up.
// While that is unknown, nothing is deleted.
Task<bool> Store::settle(const Change& change, const Result<WriteOutcome>& outcome) {
  Write fence{Write::Kind::remove, change.claim()};
  const Result<WriteOutcome> fenced = co_await attempt(table_.write(std::move(fence), true));
  const bool never_committed = fenced && fenced->old;
  if (fenced) {
    if (!never_committed && co_await head_refers_to(change)) co_return true;
    for (const auto& [name, entry] : change.plan.entries) {
      if (!entry.part.empty()) std::ignore = co_await attempt(parts_.remove(entry, change.shape, change.key));
    }
  }
  if (!outcome) throw Error(outcome.error());
  if (outcome->maybe_applied && !never_committed) throw unknown_outcome(table_.name());
  if (outcome->claim_was_gone) {
    throw Error(Errc::conflict, fmt::format("a write to table '{}' took so long that it was collected", table_.name()),
                "write it again, and give the collector a longer grace period");
  }
  co_return false;
}

Task<> Store::release(std::optional<Item> old_head, std::optional<std::string> only_attribute) {
  if (options_.keep_replaced_parts || !old_head || !old_head->contains(manifest_attribute)) co_return;
  if (const Result<> removed = co_await attempt(remove_parts(*old_head, only_attribute)); !removed) {
    log_.warning("the parts of a replaced value are left for 'item gc': {}", removed.error().what());
  }
}

Task<> Store::remove_parts(const Item& head, const std::optional<std::string>& only_attribute) {
  const Manifest manifest = *read_manifest(head);
  for (const auto& [name, entry] : manifest.entries) {
    if (entry.part.empty() || name != only_attribute.value_or(name)) continue;
    const TableShape shape = co_await table_.shape();
    const Item key = shape.key_of(head);
    if (co_await parts_.remove(entry, shape, key)) continue;
    log_.warning("s3://{}/{} is left in place, because it was written for another table or key", entry.bucket,
                 entry.object);
  }
}

}  // namespace tailrace::items
