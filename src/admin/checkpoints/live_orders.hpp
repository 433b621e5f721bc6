// Giving orders to a live fleet (fleet/store/orders.hpp): what a skip, a pause and a live reset have in common.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "admin/status/streams.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::admin {

/// It is given the lease as it was last read, and may be called again.
using OrderChange = std::function<void(fleet::Lease&)>;

/// Stores what `change` makes of each lease's orders, unless they are so already or the lease has gone.
Task<> change_orders(fleet::Tables& tables, std::vector<fleet::Lease> leases, OrderChange change);

/// The key of the one lease that a shard's id, number or lease key means. Throws `Errc::invalid_argument`.
std::string find_lease_key(const fleet::TableContents& table, std::span<const StreamRef> streams,
                           const std::string& name);

/// Throws `Errc::conflict` if an order for this lease would be ignored. `what` is a verb, such as "pause".
void require_obedient_holder(const fleet::TableContents& table, const fleet::Lease& lease, std::string_view what);

}  // namespace tailrace::admin
