#include "advisor/sizes.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

bool shows_a_size(const Request& request) {
  return !request.is_read && !request.is_unsized && request.effect != Effect::shows_old_item;
}

struct MeanSize {
  void add(uint64_t item_bytes) {
    ++items;
    bytes += item_bytes;
  }
  std::optional<uint64_t> mean() const { return items == 0 ? std::nullopt : std::optional(bytes / items); }

  uint64_t items = 0;
  uint64_t bytes = 0;
};

std::optional<uint64_t> mean_size(const TargetModel& model, size_t key_schema, const Traffic& items,
                                  const Traffic& requests) {
  MeanSize seen;
  for (const Traffic* traffic : {&items, &requests}) {
    for (const Request& request : traffic->logs[key_schema].requests) {
      if (shows_a_size(request)) seen.add(request.bytes);
    }
  }
  const StoredSize stored = model.key_schemas[key_schema].stored.value_or(StoredSize{});
  return seen.items > 0 ? seen.mean() : MeanSize{stored.items, stored.bytes}.mean();
}

void size_by_stored_items(const TargetModel& model, const Traffic& items, Traffic& requests) {
  RequestLog& log = requests.logs.front();
  const auto item_id = [](uint32_t key, uint32_t sort_key) { return (uint64_t{key} << 32) | sort_key; };
  std::unordered_map<std::string_view, uint32_t> wanted_keys;
  std::unordered_map<uint64_t, uint32_t> item_bytes;
  for (const Request& request : log.requests) {
    if (!request.is_unsized) continue;
    wanted_keys.emplace(log.key(request.key), request.key);
    item_bytes.emplace(item_id(request.key, requests.sort_keys[request.row]), 0);
  }
  std::vector<MeanSize> by_key(wanted_keys.empty() ? 0 : log.key_count());
  for (const Request& item : items.logs.front().requests) {
    const auto key = wanted_keys.find(items.logs.front().key(item.key));
    if (key == wanted_keys.end()) continue;
    by_key[key->second].add(item.bytes);
    const auto wanted = item_bytes.find(item_id(key->second, items.sort_keys[item.row]));
    if (wanted != item_bytes.end()) wanted->second = item.bytes;
  }
  std::vector<uint32_t> bytes_of_row(requests.rows);
  for (const Request& request : log.requests) {
    if (!request.is_unsized) continue;
    const uint32_t own = item_bytes[item_id(request.key, requests.sort_keys[request.row])];
    bytes_of_row[request.row] = own > 0 ? own : static_cast<uint32_t>(by_key[request.key].mean().value_or(0));
  }
  for (const auto& [key_schema, whole_items] : std::views::zip(model.key_schemas, requests.logs)) {
    if (key_schema.projected) continue;
    for (Request& request : whole_items.requests) {
      if (!request.is_unsized) continue;
      request.bytes = bytes_of_row[request.row];
      request.is_unsized = request.bytes == 0;
    }
  }
}

}  // namespace

void report_sizes(const Traffic& requests, const Traffic& items, Report& report) {
  std::map<std::pair<uint32_t, uint16_t>, uint64_t> rows_of_size;
  uint64_t rows = 0;
  for (const Request& request : (requests.writes > requests.unsized_writes ? requests : items).logs.front().requests) {
    if (!shows_a_size(request)) continue;
    ++rows_of_size[{request.bytes, request.extra_units}];
    ++rows;
  }
  const auto percentile = [&](uint64_t percent) {
    uint64_t seen = 0;
    for (const auto& [size, count] : rows_of_size) {
      seen += count;
      if (seen * 100 < rows * percent) continue;
      const auto [bytes, extra_units] = size;
      if (report.service == Service::kinesis) return RowSize{.bytes = bytes};
      const auto reads = static_cast<double>(read_units(bytes));
      return RowSize{bytes, write_units(bytes) + extra_units, reads, reads / 2};
    }
    return RowSize{};
  };
  report.smallest_row = percentile(0);
  report.median_row = percentile(50);
  report.p99_row = percentile(99);
  report.largest_row = percentile(100);
}

std::optional<uint64_t> fill_in_sizes(const TargetModel& model, const Options& options, const Traffic& items,
                                      Traffic& requests) {
  if (!requests.has_reads && requests.unsized_writes == 0) return std::nullopt;
  const std::optional<uint64_t> of_table =
      options.item_bytes ? *options.item_bytes : mean_size(model, 0, items, requests);
  for (size_t i = 0; i < requests.logs.size(); ++i) {
    uint64_t bytes = of_table.value_or(0);
    if (const auto& projected = model.key_schemas[i].projected)
      bytes = mean_size(model, i, items, requests).value_or(projected->empty() ? 0 : bytes);
    if (i == 0 && items.rows > 0 && !options.item_bytes) size_by_stored_items(model, items, requests);
    for (Request& request : requests.logs[i].requests) {
      if (request.is_unsized) request.bytes = static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX));
    }
  }
  return of_table;
}

}  // namespace tailrace::keys
