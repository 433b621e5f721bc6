// The audit: the sizes of a table's items, what compression would save, and which items are not whole.
#include <algorithm>

#include "aws/dynamodb/item_size.hpp"
#include "tables/items/part_inspection.hpp"
#include "tables/items/store.hpp"

namespace tailrace::items {
namespace {

constexpr size_t largest_items_shown = 20;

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

Task<AuditReport> Store::audit(AuditOptions options) {
  const TableShape shape = co_await table_.shape();
  const Room room = shape.room();
  AuditReport report;
  for (const size_t kilobytes : {1UZ, 4UZ, 16UZ, 64UZ, 256UZ, 400UZ}) report.distribution.push_back({kilobytes * 1024});
  PartInspection inspection(table_, parts_, shape, options.read_units_per_second);

  const auto on_page = [&](const std::vector<Item>& page) {
    for (const Item& item : page) {
      inspection.note(item);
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
  report.problems = co_await inspection.finish();
  co_return report;
}

}  // namespace tailrace::items
