#include "advisor/advice/costs.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/ranges.h>

#include "advisor/advice/key_parts.hpp"
#include "advisor/request_fields.hpp"

namespace tailrace::keys {
namespace {

constexpr double hours_in_month = 730;
/// Both services bill this for each item, beside its size.
constexpr uint64_t stored_item_overhead = 100;

constexpr std::array<std::pair<std::string_view, double Prices::*>, 5> named_prices{
    {{"million-write-units", &Prices::million_write_units},
     {"million-read-units", &Prices::million_read_units},
     {"write-unit-hour", &Prices::write_unit_hour},
     {"read-unit-hour", &Prices::read_unit_hour},
     {"table-gb-month", &Prices::table_gb_month}}};

void grow_by(std::optional<Capacity>& capacity, double total_before, double total_after) {
  if (!capacity || total_after == total_before) return;
  const double factor = total_after / total_before;
  capacity->mean *= factor;
  capacity->on_demand_units_per_hour *= factor;
  for (uint64_t* units : {&capacity->without_burst, &capacity->with_burst})
    *units = static_cast<uint64_t>(std::ceil(static_cast<double>(*units) * factor));
  capacity->exceeds_allowed = capacity->with_burst > capacity->allowed.value_or(UINT64_MAX);
}

}  // namespace

Prices::Prices(const Options& options) {
  for (const auto& [name, price] : options.prices) {
    const auto known = std::ranges::find(named_prices, normalize_name(name),
                                         [](const auto& each) { return normalize_name(each.first); });
    if (known == named_prices.end()) {
      refuse(fmt::format("'{}' is not a price", name),
             fmt::format("the prices are {}", fmt::join(named_prices | std::views::keys, ", ")));
    }
    if (std::isnan(price) || price < 0 || price > 1e9)
      refuse(fmt::format("the price '{}' must be from 0 to a billion", name));
    this->*known->second = price;
  }
}

std::vector<std::pair<std::string, double>> Prices::list() const {
  std::vector<std::pair<std::string, double>> all;
  all.reserve(named_prices.size());
  for (const auto& [name, member] : named_prices) all.emplace_back(name, this->*member);
  return all;
}

Cost NeedsEstimate::total_units(size_t key_schema, uint64_t added_bytes, const KeyChange* own_change) const {
  const Requests requests = traffic_.logs[key_schema].requests;
  std::optional<KeyParts> key_parts;
  if (own_change != nullptr) key_parts.emplace(model_, *own_change, rules_);
  Cost total{};
  for (const Request& request : requests) {
    if (!request.is_read) total[0] += rules_.cost(request, added_bytes)[0];
  }
  if (!traffic_.has_reads) return total;
  for (const auto& of_key : requests | std::views::chunk_by(have_same_key)) {
    uint32_t parts = 0;
    for (const Request& request : of_key) {
      if (!request.is_read) continue;
      if (request.is_copy && key_parts) continue;  // The first of them stands for all under the new shards.
      const bool asks_every_part = key_parts && key_parts->part_of(request) == CandidateColumn::unknown;
      if (asks_every_part && parts == 0) parts = key_parts->count(of_key);
      const uint32_t queries = asks_every_part ? parts : 1;
      total[1] += rules_.cost(request, added_bytes, queries)[1] * queries;
    }
  }
  return total;
}

std::vector<Needs> NeedsEstimate::under(std::span<const KeyChange> changes) const {
  std::vector<Needs> all;
  all.reserve(model_.key_schemas.size());
  for (size_t i = 0; i < model_.key_schemas.size(); ++i) {
    const Distribution& today = i == 0 ? report_.main : report_.indexes[i - 1];
    Needs& needs = all.emplace_back(today.write_capacity, today.read_capacity, model_.key_schemas[i].stored);
    if (today.contents) needs.stored = {today.contents->items, today.contents->bytes};
    uint64_t& added_bytes = needs.added_bytes;
    const KeyChange* own_change = nullptr;
    for (const KeyChange& change : changes) {
      if (change.key_schema == i) own_change = &change;
      // Every index holds the table's key.
      if (change.key_schema == i || change.key_schema == 0 || !model_.key_schemas[i].projected)
        added_bytes += model_.apply(change).value_or(ChangedSchema{}).added_bytes;
    }
    if (added_bytes == 0 && own_change == nullptr) continue;
    const Cost total = total_units(i, added_bytes, own_change);
    grow_by(needs.writes, today.demand.writes.total, static_cast<double>(total[0]));
    grow_by(needs.reads, today.demand.reads.total, static_cast<double>(total[1]) / 2);
    if (needs.stored) needs.stored->bytes += needs.stored->items * added_bytes;
  }
  return all;
}

MonthlyCost monthly_cost(std::span<const Needs> needs, const Prices& prices) {
  MonthlyCost cost;
  const auto add = [&](const std::optional<Capacity>& needed, double million_units, double unit_hour) {
    const Capacity capacity = needed.value_or(Capacity{});
    cost.on_demand += capacity.on_demand_units_per_hour * hours_in_month / 1e6 * million_units;
    cost.provisioned += static_cast<double>(std::max<uint64_t>(1, capacity.without_burst)) * hours_in_month * unit_hour;
  };
  for (const Needs& each : needs) {
    add(each.writes, prices.million_write_units, prices.write_unit_hour);
    add(each.reads, prices.million_read_units, prices.read_unit_hour);
    if (!each.stored) continue;
    const auto bytes = static_cast<double>(each.stored->bytes + (each.stored->items * stored_item_overhead));
    cost.storage = cost.storage.value_or(0) + (bytes / (1 << 30) * prices.table_gb_month);
  }
  cost.on_demand += cost.storage.value_or(0);
  cost.provisioned += cost.storage.value_or(0);
  return cost;
}

}  // namespace tailrace::keys
