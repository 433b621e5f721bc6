#include "advisor/contents.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include <fmt/format.h>

#include "advisor/replay.hpp"
#include "advisor/report/wording.hpp"
#include "advisor/request_fields.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/rows/keyspaces_size.hpp"

namespace tailrace::keys {
namespace {

constexpr uint64_t max_few_values = 50;
constexpr uint64_t min_items_for_each_value = 10;
constexpr uint64_t max_collection_bytes = uint64_t{10} << 30;
constexpr uint64_t local_entry_overhead = 100;

struct KeyTotals {
  uint64_t bytes = 0;
  uint64_t items = 0;
  uint64_t write_units = 0;
};

std::vector<KeyTotals> totals_by_key(const TargetModel& model, size_t key_schema, const Traffic& items) {
  const RequestLog& log = items.logs[key_schema];
  std::vector<KeyTotals> totals(log.key_count());

  for (const Request& item : log.requests) {
    totals[item.key].bytes += item.bytes;
    ++totals[item.key].items;
    totals[item.key].write_units += write_units(item.bytes) + item.extra_units;
  }
  if (key_schema > 0) return totals;
  for (const std::vector<IndexEntry>& entries : items.index_entries | std::views::drop(model.key_schemas.size() - 1)) {
    // Every row is one of the table's requests.
    for (const IndexEntry& entry : entries)
      totals[log.requests[entry.row].key].bytes += entry.bytes + local_entry_overhead;
  }
  return totals;
}

/// Takes `rate` of the items in each second, at even steps through them. Each second starts a little further on.
void sample_evenly(std::span<const Request> items, double rate, int64_t seconds, auto add) {
  const double step = static_cast<double>(items.size()) / rate;
  for (int64_t second = 0; second < seconds; ++second) {
    const double offset = std::fmod(0.5 + (static_cast<double>(second) * std::numbers::phi), 1);
    const auto count = static_cast<size_t>(std::ceil(rate - offset));
    for (size_t i = 0; i < count; ++i) {
      Request request =
          items[std::min(items.size() - 1, static_cast<size_t>((static_cast<double>(i) + offset) * step))];
      request.time = second * 1'000'000;
      add(request);
    }
  }
}

}  // namespace

LargeItems::LargeItems(Service service, const Options& options)
    : limit_(service == Service::dynamodb ? dynamodb::max_item_bytes : (1 << 20) - row_metadata_bytes),
      top_(options.top) {}

void LargeItems::add(std::vector<std::string> key, uint64_t bytes) {
  ++count_;
  largest_.insert(std::ranges::upper_bound(largest_, bytes, std::greater(), &StoredItems::bytes),
                  {std::move(key), 1, bytes});
  if (largest_.size() > top_) largest_.pop_back();
}

void LargeItems::report_to(Report& report) const {
  report.items_near_limit = count_;
  report.largest_items = largest_;
  if (count_ == 0) return;
  report.warnings.push_back(fmt::format("{} at least 80% of the limit of {}. The largest, {}, has {}.",
                                        counted(count_, "item") + (count_ == 1 ? " has" : " have"), size_text(limit_),
                                        key_label(largest_.front().key), size_text(largest_.front().bytes)));
}

Contents measure_contents(const TargetModel& model, size_t key_schema, const Traffic& items, const Options& options) {
  const RequestLog& log = items.logs[key_schema];
  const std::vector<KeyTotals> totals = totals_by_key(model, key_schema, items);
  Contents contents{.items = log.requests.size(), .partitions = totals.size()};
  if (totals.empty()) return contents;

  std::map<uint64_t, double> keys_with_bytes;
  for (const KeyTotals& key : totals) {
    contents.bytes += key.bytes;
    ++keys_with_bytes[key.bytes];
  }
  contents.gini = gini_coefficient(keys_with_bytes);
  contents.largest_share =
      static_cast<double>(keys_with_bytes.rbegin()->first) / static_cast<double>(std::max<uint64_t>(1, contents.bytes));
  const auto most_units = static_cast<double>(std::ranges::max(totals, {}, &KeyTotals::write_units).write_units);
  contents.writes_at_ceiling =
      options.write_ceiling.value_or(partition_write_units) * static_cast<double>(items.rows) / most_units;
  contents.has_few_values =
      contents.partitions <= max_few_values && contents.items >= min_items_for_each_value * contents.partitions;

  const auto is_larger = [&](uint32_t a, uint32_t b) {
    return totals[a].bytes != totals[b].bytes ? totals[a].bytes > totals[b].bytes : log.key(a) < log.key(b);
  };
  std::vector<uint32_t> largest(std::min<size_t>(options.top, totals.size()));
  std::ranges::partial_sort_copy(std::views::iota(0U, static_cast<uint32_t>(totals.size())), largest, is_larger);
  contents.largest.reserve(largest.size());
  for (const uint32_t key : largest) {
    contents.largest.push_back(
        {decode_key(model, model.key_schemas[key_schema], log.key(key)), totals[key].items, totals[key].bytes});
  }
  return contents;
}

void warn_of_repeated_keys(std::vector<uint64_t> key_digests, Report& report) {
  std::ranges::sort(key_digests);
  if (const size_t repeated = std::ranges::unique(key_digests).size(); repeated > 0) {
    report.warnings.push_back(
        fmt::format("Items that have the primary key of another, and would replace it: {}.", whole_figure(repeated)));
  }
}

std::vector<std::string> warn_of_contents(const TargetModel& model, const Report& report) {
  std::vector<std::string> warnings;
  for (const StoredItems& each : report.main.contents.value_or(Contents{}).largest) {
    if (model.local_indexes.empty() || each.bytes * 5 < max_collection_bytes * 4) break;
    warnings.push_back(
        fmt::format("The item collection {} holds {}. With a local index, writes that take one past 10 GB are refused.",
                    key_label(each.key), size_text(each.bytes)));
  }
  for (const Distribution* each : distributions(report)) {
    if (!each->contents || !each->contents->has_few_values || each->write_capacity) continue;
    warnings.push_back(
        fmt::format("The key of {} has only {}. If writes are spread as the items are, {} a second fill a partition.",
                    name_in_sentence(report, *each), counted(each->contents->partitions, "value"),
                    figure(std::floor(each->contents->writes_at_ceiling))));
  }
  return warnings;
}

// Each log is sampled by itself, in the order of its own key. That gives every key its exact share to within one
// request a second, where a random sample would make up peaks.
void spread_rates(Traffic& items, const Options& options) {
  constexpr double enough_requests = 200'000;
  const double writes = options.writes_per_second.value_or(0);
  const double reads = options.reads_per_second.value_or(0);
  const auto seconds = static_cast<int64_t>(std::clamp(enough_requests / std::max({writes, reads, 1.0}), 1.0, 3600.0));
  for (RequestLog& log : items.logs) {
    GrowingArray<Request> stored = std::exchange(log.requests, {});
    if (writes + reads == 0) continue;
    std::ranges::sort(stored, {}, [](const Request& item) { return std::tie(item.key, item.bytes, item.row); });
    const double share = static_cast<double>(stored.size()) / static_cast<double>(items.rows);
    if (writes * share > 0)
      sample_evenly(stored, writes * share, seconds, [&](const Request& write) { log.requests.push_back(write); });
    if (reads == 0 || &log != items.logs.data()) continue;
    sample_evenly(stored, reads, seconds, [&](Request read) {
      read.is_read = read.gives_only_key = true;
      log.requests.push_back(read);
    });
  }
  items.has_reads = reads > 0;
  items.end = items.start + std::chrono::seconds(seconds - 1);
}

}  // namespace tailrace::keys
