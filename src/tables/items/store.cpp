// The store's puts, updates and removals: what to write.
#include "tables/items/store.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/runtime/backoff.hpp"
#include "tables/items/condition.hpp"

namespace tailrace::items {
namespace {

using dynamodb::Expressions;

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

size_t checked_size(const PackedItem& item) {
  for (const PackedItem::Attribute& each : item.attributes()) check_not_reserved(each.name);
  return item.size();
}

Error only_s3_can_hold(std::string_view attribute) {
  return {Errc::limit_exceeded, fmt::format("'{}' takes more than 32 MiB, which only S3 can hold", attribute),
          "give a bucket, and allow the attribute to be offloaded"};
}

Expressions expressions_of(ItemCondition condition) {
  return {.condition = std::move(condition.expression),
          .values = std::move(condition.values),
          .names = std::move(condition.names)};
}

Error condition_failed(std::string_view table) {
  return {Errc::condition_failed, fmt::format("the condition on a write to table '{}' does not hold", table)};
}

}  // namespace

Store::Store(aws::Client& dynamodb, aws::Client& s3, ItemStoreOptions options, aws::Access access)
    : options_(checked(std::move(options))),
      access_(std::move(access)),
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
  co_return co_await put_large(PackedItem(std::move(item)), std::move(condition), {}, {});
}

Task<WriteReport> Store::put_packed(PackedItem item, ItemCondition condition) {
  if (checked_size(item) <= ItemSize::limit) co_return co_await put(item.take(), std::move(condition));
  co_return co_await put_large(std::move(item), std::move(condition), {}, {});
}

Task<WriteReport> Store::put_stream(Item item, std::string attribute, ByteSource source, ItemCondition condition,
                                    std::optional<uint64_t> source_bytes) {
  item.erase(attribute);
  co_return co_await put_packed_stream(PackedItem(std::move(item)), std::move(attribute), std::move(source),
                                       std::move(condition), source_bytes);
}

Task<WriteReport> Store::put_packed_stream(PackedItem item, std::string attribute, ByteSource source,
                                           ItemCondition condition, std::optional<uint64_t> source_bytes) {
  item.erase_if([&attribute](const PackedItem::Attribute& each) { return each.name == attribute; });
  checked_size(item);
  checked_size(Item{{attribute, AttributeValue()}});
  const auto rule = options_.forms.find(attribute);
  const bool may_offload =
      !options_.bucket.empty() && (rule == options_.forms.end() || rule->second == ItemForm::offloaded);
  const size_t most_buffered = may_offload ? transfer_bytes : max_partitioned_bytes;
  if (!may_offload && source_bytes > max_partitioned_bytes) throw only_s3_can_hold(attribute);
  if (source_bytes > max_streamed_bytes) {
    throw Error(Errc::limit_exceeded,
                fmt::format("'{}' takes {} bytes, and a value may take at most 80,000 MiB", attribute, *source_bytes),
                "split it over several items");
  }
  std::string start = read_up_to(source, most_buffered + 1);
  if (start.size() <= most_buffered) {
    const size_t size = attribute.size() + start.size();
    item.add(attribute, Encoding::binary, std::move(start), size);
    item.sort();
    co_return co_await put_packed(std::move(item), std::move(condition));
  }
  if (!may_offload) throw only_s3_can_hold(attribute);
  ByteSource whole = [&source, &start, offset = 0UZ](std::span<char> buffer) mutable {
    if (offset == start.size()) return source(buffer);
    const size_t count = start.copy(buffer.data(), buffer.size(), offset);
    offset += count;
    return count;
  };
  co_return co_await put_large(std::move(item), std::move(condition), std::move(attribute), std::move(whole));
}

Task<Plan> Store::plan(std::shared_ptr<const PackedItem> item, Room room) {
  return table_.runtime().offload(
      Pool::compute, [whole = std::move(item), room, options = options_] { return plan_item(*whole, room, options); });
}

Task<WriteReport> Store::put_large(PackedItem item, ItemCondition condition, std::string streamed, ByteSource source) {
  check_fits_memory(item.size());
  Change change{.shape = co_await table_.shape()};
  const Item essentials =
      item.unpack_only({change.shape.keys().partition_key, change.shape.keys().sort_key, change.shape.ttl});
  change.key = change.shape.key_of(essentials);
  change.expressions = expressions_of(std::move(condition));
  change.inherit_ttl(essentials, table_.service_time());
  Room room = change.shape.room();
  room.tested = tested_attributes(change.expressions);
  if (source && (room.untouchable.contains(streamed) || room.tested.contains(streamed))) {
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is a key, the TTL or in the condition, and cannot be streamed", streamed));
  }
  if (source) room.used = manifest_overhead + entry_overhead + object_overhead + streamed.size();
  change.plan = co_await plan(std::make_shared<const PackedItem>(std::move(item)), std::move(room));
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
  co_return co_await update_packed(std::move(key), PackedItem(std::move(changed)), std::move(condition));
}

Task<WriteReport> Store::update_packed(Item key, PackedItem changed, ItemCondition condition) {
  check_fits_memory(checked_size(changed));
  const std::string attribute(changed.attributes().at(0).name);
  const auto shared = std::make_shared<const PackedItem>(std::move(changed));
  if (key.contains(attribute))
    throw Error(Errc::invalid_argument, fmt::format("the key '{}' cannot change", attribute));
  const TableShape shape = co_await table_.shape();

  Backoff backoff(20ms, 2s);
  bool cautious = false;
  std::optional<Head> head = co_await read_head(key);
  for (int attempts = 1; attempts <= max_attempts; ++attempts) {
    if (!head) throw Error(Errc::not_found, fmt::format("table '{}' has no item with that key", table_.name()));
    Change change{.shape = shape, .key = key, .expressions = expressions_of(condition), .updated = attribute};
    Task<std::optional<WriteReport>> updating = update_head(*head, std::move(change), shared, cautious);
    const Result<std::optional<WriteReport>> report = co_await attempt(std::move(updating));
    if (!report) {
      if (!is_too_large(report.error()) || std::exchange(cautious, true)) throw Error(report.error());
      continue;
    }
    if (*report) co_return **report;

    co_await table_.runtime().sleep(backoff.next(table_.runtime()));
    std::optional<Head> current = co_await read_head(key);
    const bool unchanged = current && current->id() == head->id() && current->find(shape.ttl) == head->find(shape.ttl);
    if (unchanged && !condition.expression.empty()) throw condition_failed(table_.name());
    head = std::move(current);
  }
  throw contended();
}

Task<std::optional<WriteReport>> Store::update_head(const Head& head, Change change,
                                                    std::shared_ptr<const PackedItem> changed, bool cautious) {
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
    const Item ttl = changed->unpack_only({change.updated});
    for (const auto& each : change.manifest.entries) {
      co_await parts_.extend_life(each.second, change.shape, change.key, ttl);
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

}  // namespace tailrace::items
