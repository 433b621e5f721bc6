#include "advisor/assumptions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "advisor/report/wording.hpp"

namespace tailrace::keys {
namespace {

bool any_hot_partition(const Report& report, auto test) {
  return std::ranges::any_of(distributions(report),
                             [&](const Distribution* each) { return std::ranges::any_of(each->hot_partitions, test); });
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
    report.assumptions.push_back(fmt::format("A read of unstated size fetches one row of {} bytes.", *mean_bytes));
  if (mean_bytes && traffic.unsized_writes > 0) {
    report.assumptions.push_back(fmt::format(
        "A write that shows only its key is of an item of {} bytes, unless an earlier one shows it.", *mean_bytes));
  }
  if (mean_bytes || (traffic.unsized_writes == 0 && !traffic.has_reads)) return;
  const std::string guess =
      "Nothing shows how large an item is, so each request counts as the least that it can cost. Give --item-bytes, or "
      "the table's items too.";
  const auto would_go_over_at_10_kb = [&](const Partition& partition) {
    return partition.utilisation <= 1 && partition.demand.writes.peak * 10 > report.write_ceiling;
  };
  (any_hot_partition(report, would_go_over_at_10_kb) ? report.blind_spots : report.assumptions).push_back(guess);
}

}  // namespace

void add_assumptions(const Options& options, const Traffic& traffic, std::optional<uint64_t> mean_bytes,
                     Report& report) {
  if (auto doubt = doubt_from_skipped_rows(report)) report.blind_spots.push_back(std::move(*doubt));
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
  if (report.recommended && report.service == Service::dynamodb && options.via_sink.index() == 0)
    all.emplace_back("The sizes leave out _kinesis, which the sink adds to each item. --via-sink counts it.");
}

}  // namespace tailrace::keys
