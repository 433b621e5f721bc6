#include "tables/items/store.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/require.hpp"
#include "base/runtime/backoff.hpp"
#include "tables/items/condition.hpp"

namespace tailrace::items {
namespace {

using dynamodb::Expressions;
using dynamodb::Write;

constexpr size_t max_prefix_bytes = 200;
/// UpdateItem counts its clauses towards the item limit in most regions.
constexpr size_t update_headroom = 64;

ItemStoreOptions checked(ItemStoreOptions options) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_/";
  const std::string& prefix = options.object_prefix;
  require_valid(!options.table.empty(), "the item store needs the name of a table");
  require_valid(prefix.size() <= max_prefix_bytes && prefix.find_first_not_of(safe) == std::string::npos &&
                    !prefix.starts_with('/') && !prefix.contains("//"),
                "the object prefix must be a path of up to 200 letters, digits, '-' and '_', such as items/");
  require_valid(options.warning_share > 0 && options.warning_share <= 1,
                "the warning share must be above 0 and at most 1");
  require_valid(options.partition_write_units_per_second >= 1, "a partition needs at least 1 write unit a second");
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

size_t checked_size(const PackedAttributes& item) {
  for (const PackedAttributes::Attribute& each : item.attributes()) check_not_reserved(each.name);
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

}  // namespace

Store::Store(aws::Client& dynamodb, aws::Client& s3, ItemStoreOptions options)
    : storage_(dynamodb, s3, checked(std::move(options))) {}

bool stays_inline(const Item& item, size_t bytes, const Room& room, const ItemStoreOptions& options) {
  return bytes <= std::min(room.limit, options.target_bytes) &&
         std::ranges::none_of(options.forms, [&item](const auto& rule) {
           return rule.second != ItemForm::inlined && item.contains(rule.first);
         });
}

ItemStoreUsage Store::usage() const {
  ItemStoreUsage usage = storage_.table.usage();
  usage.items_near_limit = items_near_limit_;
  return usage;
}

void Store::note_size(const Item& head, size_t bytes) {
  if (static_cast<double>(bytes) <= storage_.options.warning_share * ItemSize::limit) return;
  ++items_near_limit_;
  if (table().runtime().now() < next_warning_) return;
  next_warning_ = table().runtime().now() + 1min;
  const AttributeSize largest = measure_item(head).attributes.front();
  storage_.log.warning("an item in table '{}' takes {} bytes, {}% of the limit; its largest attribute is '{}', with {}",
                       table().name(), bytes, bytes * 100 / ItemSize::limit, largest.name, largest.bytes);
}

Task<WriteReport> Store::put(Item item, ItemCondition condition) {
  const size_t bytes = checked_size(item);
  if (stays_inline(item, bytes, {}, storage_.options)) {
    Write write{Write::Kind::put, item, expressions_of(condition)};
    auto outcome = co_await attempt(write_without_parts(storage_, std::move(write), returns_for_put(storage_.options)));
    if (outcome) {
      note_size(item, bytes);
      co_await remove_replaced_chunks(storage_, std::move(outcome->item));
      co_return WriteReport{bytes};
    }
    // A local index lowers the limit. Describing the table only now spares ordinary puts those requests.
    if (outcome.error().service_code() != "ValidationException") throw Error(outcome.error());
    const TableShape shape = co_await table().shape();
    shape.key_of(item);  // Explains a wrong key better than DynamoDB does.
    if (!is_too_large(outcome.error()) || bytes <= shape.room().limit) throw Error(outcome.error());
  }
  co_return co_await put_large(PackedAttributes(std::move(item)), std::move(condition), {}, {});
}

Task<WriteReport> Store::put_packed(PackedAttributes item, ItemCondition condition) {
  if (checked_size(item) <= ItemSize::limit) co_return co_await put(item.take(), std::move(condition));
  co_return co_await put_large(std::move(item), std::move(condition), {}, {});
}

Task<WriteReport> Store::put_stream(PackedAttributes item, std::string attribute, AsyncSource source,
                                    ItemCondition condition, std::optional<uint64_t> source_bytes) {
  item.erase_if([&attribute](const PackedAttributes::Attribute& each) { return each.name == attribute; });
  checked_size(item);
  checked_size(Item{{attribute, AttributeValue()}});  // For its name.
  const auto rule = storage_.options.forms.find(attribute);
  const bool may_offload =
      !storage_.options.bucket.empty() && (rule == storage_.options.forms.end() || rule->second == ItemForm::offloaded);
  const size_t most_buffered = may_offload ? transfer_bytes : max_partitioned_bytes;
  if (!may_offload && source_bytes > max_partitioned_bytes) throw only_s3_can_hold(attribute);
  if (source_bytes > max_streamed_bytes) {
    throw Error(Errc::limit_exceeded,
                fmt::format("'{}' takes {} bytes, and a value may take at most 80,000 MiB", attribute, *source_bytes),
                "split it over several items");
  }
  // A value that turns out to be small is stored like any other.
  std::string start = co_await source(most_buffered + 1);
  if (start.size() <= most_buffered) {
    const size_t size = attribute.size() + start.size();
    item.add(attribute, Encoding::binary, std::move(start), size);
    item.sort();
    co_return co_await put_packed(std::move(item), std::move(condition));
  }
  if (!may_offload) throw only_s3_can_hold(attribute);
  AsyncSource whole = [&source, &start](size_t limit) -> Task<std::string> {
    if (start.empty()) co_return co_await source(limit);
    std::string piece = start.substr(0, limit);
    start.erase(0, limit).shrink_to_fit();
    if (piece.size() < limit) piece += co_await source(limit - piece.size());
    co_return piece;
  };
  co_return co_await put_large(std::move(item), std::move(condition), std::move(attribute), std::move(whole));
}

Task<Plan> Store::plan(std::shared_ptr<const PackedAttributes> item, Room room) {
  return table().runtime().offload(Pool::compute, [whole = std::move(item), room, options = storage_.options] {
    return plan_item(*whole, room, options);
  });
}

Task<WriteReport> Store::put_large(PackedAttributes item, ItemCondition condition, std::string streamed,
                                   AsyncSource source) {
  check_fits_memory(item.size(), storage_.options);
  const TableShape shape = co_await table().shape();
  const Item key_and_ttl = item.unpack_only({shape.keys().partition_key, shape.keys().sort_key, shape.ttl});
  Change change{{shape, shape.key_of(key_and_ttl)}, expressions_of(std::move(condition))};
  change.inherit_ttl(key_and_ttl, table().service_time());
  Room room = shape.room();
  room.tested = tested_attributes(change.expressions);
  if (source && (room.always_inline.contains(streamed) || room.tested.contains(streamed))) {
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is a key, the TTL or in the condition, and cannot be streamed", streamed));
  }
  if (source) room.used = manifest_overhead + entry_overhead + object_overhead + streamed.size();
  change.plan = co_await plan(std::make_shared<const PackedAttributes>(std::move(item)), std::move(room));
  if (source) change.plan.entries.emplace(streamed, Entry{.form = ItemForm::offloaded});
  change.streamed = streamed;
  change.source = std::move(source);

  if (co_await commit_change(storage_, change) == CommitOutcome::condition_failed)
    throw condition_failed(table().name());
  WriteReport report{dynamodb::item_size(change.plan.head), std::move(change.plan.placements)};
  if (change.source) {
    const uint64_t bytes = change.plan.entries.at(streamed).bytes;
    report.placements.push_back({streamed, ItemForm::offloaded, bytes, bytes, "it is a stream of more than 8 MiB"});
  }
  note_size(change.plan.head, report.item_bytes);
  co_return report;
}

Task<WriteReport> Store::update(Item key, PackedAttributes changed, ItemCondition condition) {
  require_valid(changed.attributes().size() == 1, "an update takes an object with exactly one attribute");
  check_fits_memory(checked_size(changed), storage_.options);
  const std::string attribute(changed.attributes().front().name);
  const auto shared = std::make_shared<const PackedAttributes>(std::move(changed));
  require_valid(!key.contains(attribute), fmt::format("the key '{}' cannot change", attribute));
  const TableShape shape = co_await table().shape();

  Backoff backoff(20ms, 2s);
  Headroom headroom = Headroom::none;
  std::optional<Head> head = co_await read_head(table(), key);
  for (int attempts = 1; attempts <= max_attempts; ++attempts) {
    if (!head) throw Error(Errc::not_found, fmt::format("table '{}' has no item with that key", table().name()));
    Change change{.owner = {shape, key}, .expressions = expressions_of(condition), .updated = attribute};
    Task<std::optional<WriteReport>> updating = update_head(*head, std::move(change), shared, headroom);
    const Result<std::optional<WriteReport>> report = co_await attempt(std::move(updating));
    if (!report) {
      if (!is_too_large(report.error()) || headroom == Headroom::full) throw Error(report.error());
      headroom = Headroom::full;
      continue;
    }
    if (*report) co_return **report;

    // The user's condition and `require_unchanged` fail as one. If the head has not changed, it was the user's.
    co_await table().runtime().sleep(backoff.next(table().runtime()));
    std::optional<Head> current = co_await read_head(table(), key);
    const bool unchanged = current && current->id() == head->id() && current->find(shape.ttl) == head->find(shape.ttl);
    if (unchanged && !condition.expression.empty()) throw condition_failed(table().name());
    head = std::move(current);
  }
  throw contended(table().name());
}

Task<std::optional<WriteReport>> Store::update_head(const Head& head, Change change,
                                                    std::shared_ptr<const PackedAttributes> changed,
                                                    Headroom headroom) {
  TableShape& shape = change.owner.shape;
  Item after = head.item;
  after.erase(change.updated);
  Room room = shape.room();
  if (headroom == Headroom::none) room.limit = ItemSize::limit;
  room.used = dynamodb::item_size(after) + (headroom == Headroom::full ? update_headroom : 0);
  room.tested = tested_attributes(change.expressions);
  room.may_bundle = false;
  co_await check_testable(storage_, head, change.owner.key, room.tested);

  if (head.manifest) change.manifest = *head.manifest;
  change.manifest.entries.erase(change.updated);
  // The chunks keep their TTL while the table's is disabled, and it counts again once that is enabled.
  if (!change.manifest.ttl.empty()) {
    shape.ttl = change.manifest.ttl;
    room.always_inline.insert(shape.ttl);
  }
  change.inherit_ttl(head.item, table().service_time());
  change.plan = co_await plan(changed, std::move(room));
  change.require_unchanged(head);
  if (change.updated == shape.ttl) {
    const Item ttl = changed->unpack_only({change.updated});
    for (const auto& each : change.manifest.entries) {
      co_await storage_.parts.extend_life(each.second, change.owner, ttl);
    }
  }

  if (co_await commit_change(storage_, change) == CommitOutcome::condition_failed) co_return std::nullopt;
  co_await remove_replaced_chunks(storage_, head.item, change.updated);
  after.merge(change.plan.head);
  after.erase(manifest_attribute);
  if (!change.manifest.entries.empty()) after.emplace(manifest_attribute, change.manifest.to_value());
  WriteReport report{dynamodb::item_size(after), std::move(change.plan.placements)};
  note_size(after, report.item_bytes);
  co_return report;
}

Task<std::optional<Item>> Store::remove(Item key, ItemCondition condition) {
  Write removal{Write::Kind::remove, std::move(key), expressions_of(std::move(condition))};
  const auto result = co_await write_without_parts(storage_, std::move(removal), dynamodb::Returns::replaced_item);
  if (!result.item && result.maybe_applied) {
    throw Error(Errc::unavailable,
                fmt::format("a reply from table '{}' was lost: the item is gone, and this call may have deleted it",
                            table().name()),
                "'item gc' removes any parts that it had");
  }
  co_await remove_replaced_chunks(storage_, result.item);
  co_return result.item;
}

}  // namespace tailrace::items
