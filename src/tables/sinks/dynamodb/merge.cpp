#include "tables/sinks/dynamodb/merge.hpp"

#include <ranges>

#include <fmt/format.h>

#include "base/runtime/backoff.hpp"
#include "tables/items/reads.hpp"

namespace tailrace::sinks {
namespace {

Task<StoredRow> read_stored_row(items::Store& store, const Item& key, const RecordItem& record) {
  std::optional<items::Head> head = co_await items::read_head(store.table(), key);
  if (!head) co_return StoredRow{};
  StoredRow row{std::move(head->item)};
  if (!head->manifest) co_return row;
  for (const std::string& name : head->manifest->entries | std::views::keys) {
    row.head.erase(name);  // A compressed value must not be compared with the record's.
    row.moved.insert(name);
  }
  if (!row.moved.contains(items::bundle_attribute)) co_return row;

  // Only the bundle itself says which attributes it holds.
  std::vector<std::string> wanted(record.cleared.begin(), record.cleared.end());
  for (const std::string& name : record.item | std::views::keys) {
    if (!row.head.contains(name) && !row.moved.contains(name)) wanted.push_back(name);
  }
  if (wanted.empty()) co_return row;
  if (const auto found = co_await items::read_attributes(store.storage(), key, std::move(wanted))) {
    for (const items::PackedAttributes::Attribute& each : found->attributes()) row.moved.emplace(each.name);
  }
  co_return row;
}

}  // namespace

Task<std::optional<WriteReport>> merge_record(items::Store& store, const ItemMapping& mapping, RecordItem record,
                                              RecordStamp stamp) {
  const Item key = mapping.shape.key_of(record.item);
  Runtime& runtime = store.table().runtime();
  Backoff backoff(10ms, 500ms);
  for (int attempts = 0; attempts < items::max_attempts; ++attempts) {
    const StoredRow stored = co_await read_stored_row(store, key, record);
    std::optional<MergePlan> plan = plan_merge(mapping, record, stamp, stored);
    if (!plan) co_return std::nullopt;
    Task<WriteReport> writing =
        store.merge(std::move(plan->item), std::move(plan->removed), std::move(plan->is_unchanged));
    const Result<WriteReport> written = co_await attempt(std::move(writing));
    if (written) co_return *written;
    const Errc code = written.error().code();
    if (code != Errc::condition_failed && code != Errc::conflict) throw Error(written.error());
    co_await runtime.sleep(backoff.next(runtime));
  }
  // As throttling, this makes the queue slow the key down and try again.
  throw Error(Errc::throttled, fmt::format("other writers keep changing an item in table '{}'", store.table().name()));
}

}  // namespace tailrace::sinks
