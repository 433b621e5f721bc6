#include "advisor/problems.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "advisor/wording.hpp"

namespace tailrace::keys {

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
  for (const Distribution* each : distributions(report)) {
    if (std::ranges::any_of(each->hot_partitions, could_go_over))
      return count + ", which is enough to take a partition over its ceiling.";
  }
  return std::nullopt;
}

void compare_capacity(const Layout& layout, Distribution& distribution) {
  const auto compare = [&](std::optional<Capacity>& capacity, std::optional<uint64_t> allowed) {
    if (!capacity || !allowed) return;
    capacity->allowed = allowed;
    capacity->exceeds_allowed = capacity->with_burst > *allowed;
  };
  compare(distribution.write_capacity, layout.max_write_units);
  compare(distribution.read_capacity, layout.max_read_units);
}

}  // namespace tailrace::keys
