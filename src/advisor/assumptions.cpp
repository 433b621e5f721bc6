#include "advisor/assumptions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "advisor/report/wording.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

bool any_hot_partition(const Report& report, auto test) {
  return std::ranges::any_of(distributions(report),
                             [&](const Distribution* each) { return std::ranges::any_of(each->hot_partitions, test); });
}

/// The most in one second of the replay.
double replayed_peak(const CountBySecond& requests, const Report& report) {
  return std::min(static_cast<double>(requests.total()),
                  static_cast<double>(requests.peak()) * std::max(1.0, report.speedup));
}

/// Whether these requests, of items of that size, could take the hottest partition over its ceiling, or the whole over
/// its capacity.
bool could_overload(const Report& report, const Distribution& distribution, const CountBySecond& writes,
                    const CountBySecond& reads, uint64_t bytes) {
  const Demand hottest = distribution.hot_partitions.empty() ? Demand{} : distribution.hot_partitions.front().demand;
  const double seconds =
      std::max(1.0, std::chrono::duration<double>(report.end - report.start).count() / report.speedup);
  const auto overloads = [&](const CountBySecond& more, uint64_t units, const Load& load, double ceiling,
                             const std::optional<Capacity>& needed) {
    const Capacity whole = needed.value_or(Capacity{});
    const double mean = whole.mean + (static_cast<double>(more.total() * units) / seconds);
    return (load.peak <= ceiling && load.peak + (replayed_peak(more, report) * static_cast<double>(units)) > ceiling) ||
           (more.total() > 0 && !whole.exceeds_allowed && whole.allowed && mean > static_cast<double>(*whole.allowed));
  };
  return overloads(writes, write_units(bytes), hottest.writes, report.write_ceiling, distribution.write_capacity) ||
         overloads(reads, read_units(bytes), hottest.reads, report.read_ceiling, distribution.read_capacity);
}

void doubt_keyless_requests(const InputCounts& counts, uint64_t bytes, Report& report) {
  const uint64_t keyless = counts.keyless_writes.total() + counts.keyless_reads.total();
  if (keyless == 0) return;
  const bool matter = keyless * 20 > keyless + counts.logged_requests ||
                      could_overload(report, report.main, counts.keyless_writes, counts.keyless_reads, bytes);
  (matter ? report.blind_spots : report.notes)
      .push_back("Requests that were left out, since CloudTrail shows no key of the schema for them, as for a Scan: " +
                 whole_figure(keyless) + ".");
}

void doubt_hidden_items(const TargetModel& model, const Traffic& traffic, uint64_t bytes, Report& report) {
  if (report.indexes.empty()) return;
  CountBySecond hidden;
  for (const Request& request : traffic.logs.front().requests) {
    if (request.hides_an_item) hidden.add(Time(std::chrono::microseconds(request.time)));
  }
  for (size_t i = 0; i < report.indexes.size() && hidden.total() > 0; ++i) {
    const KeySchema& key = model.key_schemas[i + 1];
    const auto is_table_key = [&](size_t column) { return model.is_table_key(column); };
    const bool is_seen =
        std::ranges::all_of(key.partition_key, is_table_key) && std::ranges::all_of(key.sort_key, is_table_key);
    // An index that nothing reached has a blind spot already.
    if (is_seen || !report.indexes[i].write_capacity) continue;
    (could_overload(report, report.indexes[i], hidden, {}, key.projected && key.projected->empty() ? 0 : bytes)
         ? report.blind_spots
         : report.notes)
        .push_back(fmt::format(
            "The index {} may get up to {} more writes a second, from records that lack the old or the new item.",
            key.name, figure(replayed_peak(hidden, report))));
  }
}

/// Why the rows that were skipped leave the verdict open, if they do.
std::optional<std::string> doubt_from_skipped_rows(const Report& report) {
  if (report.skipped_rows == 0) return std::nullopt;
  constexpr double max_skipped_share = 0.05;
  const auto skipped = static_cast<double>(report.skipped_rows);
  const double all = skipped + static_cast<double>(report.rows);
  const std::string count = fmt::format("{} of {} rows were skipped", figure(skipped), figure(all));
  if (skipped > max_skipped_share * all) return count + ".";
  const double added = skipped * static_cast<double>(std::max<uint64_t>(1, report.median_row.write_units));
  const auto could_go_over = [&](const Partition& partition) {
    return partition.utilisation <= 1 && partition.demand.writes.peak + added > report.write_ceiling;
  };
  if (!any_hot_partition(report, could_go_over)) return std::nullopt;
  return count + ", which is enough to take a partition over its ceiling.";
}

void assume_sizes(const Traffic& traffic, std::optional<uint64_t> mean_bytes, Report& report) {
  if (mean_bytes && traffic.has_reads && report.rates == Rates::measured)
    report.assumptions.push_back(fmt::format(
        "A read of unstated size fetches one row: of {} bytes, unless the table's items show its size.", *mean_bytes));
  if (mean_bytes && traffic.unsized_writes > 0) {
    report.assumptions.push_back(fmt::format(
        "A write that shows only its key is of an item of {} bytes, unless other input shows its size.", *mean_bytes));
  }
  if (mean_bytes || (traffic.unsized_writes == 0 && !traffic.has_reads)) return;
  const std::string guess =
      "Nothing shows how large an item is, so each request counts as the least that it can cost. Give --item-bytes, or "
      "the table's items too.";
  const auto would_go_over_at_10_kb = [&](const Partition& partition) {
    return partition.utilisation <= 1 && (partition.demand.writes.peak * 10 > report.write_ceiling ||
                                          partition.demand.reads.peak * 3 > report.read_ceiling);
  };
  (any_hot_partition(report, would_go_over_at_10_kb) ? report.blind_spots : report.assumptions).push_back(guess);
}

}  // namespace

void add_assumptions(const Options& options, const Traffic& traffic, std::optional<uint64_t> mean_bytes,
                     Report& report) {
  if (report.rates == Rates::none) return;
  std::vector<std::string>& all = report.assumptions;
  if (report.rates == Rates::assumed) {
    all.insert(
        all.begin(),
        fmt::format("The rates are an assumption: {} writes and {} reads a second, without bursts, and spread as "
                    "the data is, so that every item is as busy as any other. Real traffic favours some, such as "
                    "the newest. Each read fetches one item from the table.",
                    figure(options.writes_per_second.value_or(0)), figure(options.reads_per_second.value_or(0))));
  }
  all.emplace_back(
      "A request is throttled if it would take its partition past the ceiling within one second, and is not retried.");
  if (report.service == Service::kinesis) return;
  all.emplace_back(
      "Burst banks up to 300 s of a table's unused capacity, without guarantee, and does not lift the partition "
      "ceiling. The capacity with burst takes this traffic to repeat.");
  assume_sizes(traffic, mean_bytes, report);
  if (traffic.has_reads)
    all.emplace_back("Under a better key, a read that lacks the added column asks every partition of its key.");
  all.emplace_back(
      "A month is 730 hours of this traffic, in one region and the standard table class, with no free tier or "
      "reservation. Provisioned capacity stays at the peak.");
}

void add_doubts(const TargetModel& model, const Traffic& traffic, const InputCounts& counts,
                std::optional<uint64_t> mean_bytes, Report& report) {
  if (auto doubt = doubt_from_skipped_rows(report)) report.blind_spots.push_back(std::move(*doubt));
  const uint64_t bytes = mean_bytes.value_or(report.median_row.bytes);
  doubt_keyless_requests(counts, bytes, report);
  doubt_hidden_items(model, traffic, bytes, report);
}

}  // namespace tailrace::keys
