#include "advisor/advice/catching_up.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "advisor/advice/key_parts.hpp"
#include "advisor/advice/unsharded.hpp"

namespace tailrace::keys {
namespace {

/// Where a write stands in the backlog. Those of one instant are shuffled, since their order is not known.
std::pair<int64_t, uint32_t> place_in_backlog(const Request& request) {
  return {request.time, request.row * 0x9e3779b1U};
}

/// The table's writes in order, each with the units of all those before it.
class Backlog {
 public:
  Backlog(Requests requests, const ReplayRules& rules, uint64_t added_bytes) {
    for (const Request& request : requests) {
      if (!request.is_read) writes_.emplace_back(place_in_backlog(request), rules.cost(request, added_bytes)[0]);
    }
    std::ranges::sort(writes_);
    for (auto& [place, units] : writes_) total_ += std::exchange(units, total_);
  }

  int64_t units_before(const Request& request) const {
    const auto found = std::ranges::lower_bound(writes_, place_in_backlog(request), {}, &Write::first);
    return found == writes_.end() ? total_ : found->second;
  }
  int64_t total() const { return total_; }

 private:
  using Write = std::pair<std::pair<int64_t, uint32_t>, int64_t>;
  std::vector<Write> writes_;
  int64_t total_ = 0;
};

struct PartitionWrite {
  auto operator<=>(const PartitionWrite&) const = default;

  uint32_t part = 0;
  int64_t table_units_before = 0;
  int64_t units = 0;
};

/// The fewest of the table's units within which one partition gets more than `most` of its own. The writes are sorted.
double shortest_overload(std::span<const PartitionWrite> writes, double most) {
  double shortest = INFINITY;
  int64_t units = 0;
  for (size_t first = 0, last = 0; last < writes.size(); ++last) {
    while (writes[first].part != writes[last].part) units -= writes[first++].units;
    units += writes[last].units;
    for (; first < last && most < static_cast<double>(units); units -= writes[first++].units)
      shortest =
          std::min(shortest, static_cast<double>(writes[last].table_units_before - writes[first].table_units_before));
  }
  return shortest;
}

}  // namespace

// A sink that is paced by the table's units sends the next so many of them each second, whenever they first arrived. So
// the rate is the shortest stretch of the backlog that is too much for some partition.
double rate_that_indexes_take(const TargetModel& model, const Traffic& traffic, const ReplayRules& rules,
                              std::span<const KeyChange> changes, std::span<const uint64_t> added_bytes, double share,
                              double limit) {
  if (model.key_schemas.size() == 1) return limit;
  const Backlog backlog(traffic.logs.front().requests, rules, added_bytes.front());
  const double most = share * static_cast<double>(rules.ceiling[0]);
  double rate = limit;
  std::vector<PartitionWrite> writes;
  for (size_t i = 1; i < model.key_schemas.size(); ++i) {
    const auto change = std::ranges::find(changes, i, &KeyChange::key_schema);
    const bool is_changed = change != changes.end();
    const KeyParts parts(model, is_changed ? *change : KeyChange{}, rules);
    std::optional<Unsharded> merged;
    if (is_changed && change->reshards) merged.emplace(model, traffic, *change);
    const Requests requests = merged ? Requests(merged->requests) : traffic.logs[i].requests;
    for (const auto& of_key : requests | std::views::chunk_by(have_same_key)) {
      writes.clear();
      for (const Request& request : of_key) {
        if (request.is_read) continue;
        writes.push_back({is_changed ? parts.part_of(request) : 0, backlog.units_before(request),
                          rules.cost(request, added_bytes[i])[0]});
      }
      std::ranges::sort(writes);
      rate = std::min(rate, shortest_overload(writes, most));
      // A real backlog is longer than a sample, so even a partition that this one never fills has its share.
      for (const auto& of_part : writes | std::views::chunk_by([](auto& a, auto& b) { return a.part == b.part; })) {
        const int64_t units =
            std::ranges::fold_left(of_part | std::views::transform(&PartitionWrite::units), int64_t{0}, std::plus());
        rate = std::min(rate, most * static_cast<double>(backlog.total()) / static_cast<double>(units));
      }
    }
  }
  return rate;
}

}  // namespace tailrace::keys
