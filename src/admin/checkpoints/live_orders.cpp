#include "admin/checkpoints/live_orders.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "admin/status/obedience.hpp"
#include "base/require.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::admin {
namespace {

constexpr size_t concurrent_orders = 8;
constexpr int most_order_attempts = 8;

// A condition also fails when our own write has landed and its reply was lost. The next read then finds nothing to do.
Task<> change_one(fleet::LeaseStore& store, std::optional<fleet::Lease> seen, const OrderChange& change) {
  for (int attempts = 0; seen; ++attempts) {
    fleet::Lease wanted = *seen;
    change(wanted);
    if (wanted.orders == seen->orders) co_return;
    if (attempts == most_order_attempts)
      throw Error(Errc::conflict, fmt::format("someone else keeps giving orders for {}", wanted.key), "try again");
    if (co_await store.give_orders(*seen, wanted.orders) == fleet::WriteOutcome::applied) co_return;
    seen = co_await store.get(wanted.key);
  }
}

}  // namespace

Task<> change_orders(fleet::Tables& tables, std::vector<fleet::Lease> leases, OrderChange change) {
  co_await for_each_concurrently(tables.client().runtime(), leases, concurrent_orders,
                                 [&](const fleet::Lease& lease) { return change_one(tables.leases(), lease, change); });
}

std::string find_lease_key(const fleet::TableContents& table, std::span<const StreamRef> streams,
                           const std::string& name) {
  std::vector<std::string> keys;
  for (const StreamRef& stream : streams) {
    for (const fleet::Lease& lease : stream.leases_in(table)) {
      if (lease.key == name || lease.shard_id() == source::shard_id_of(name)) keys.push_back(lease.key);
    }
  }
  require_valid(!keys.empty(), fmt::format("the application has no lease for shard '{}'", name),
                "`tailrace status` lists the shards");
  require_valid(keys.size() == 1, fmt::format("shard '{}' could mean {} or {}", name, keys.front(), keys.back()),
                "choose with --stream");
  return keys.front();
}

void require_obedient_holder(const fleet::TableContents& table, const fleet::Lease& lease, std::string_view what) {
  std::optional<std::string> why = why_holder_ignores_orders(table, lease);
  const auto shows_our_worker = [](const fleet::Lease& each) { return each.read_to || !each.tenure.empty(); };
  if (!why && table.stamp.stream.empty() && std::ranges::none_of(table.leases, shows_our_worker))
    why = "only Java KCL has used the table, and it takes no orders through it";
  if (!why) return;
  throw Error(Errc::conflict, fmt::format("cannot {} {}: {}", what, lease.key, *why),
              "replace those workers by Tailrace, or stop them and use `tailrace checkpoints reset`");
}

}  // namespace tailrace::admin
