// Which workers follow an operator's orders (fleet/store/orders.hpp). Each result is a clause for a message.
#pragma once

#include <optional>
#include <string>

#include "base/settings/settings.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::admin {

/// Nothing if the lease has no holder, or one that follows orders.
std::optional<std::string> why_holder_ignores_orders(const fleet::TableContents& table, const fleet::Lease& lease);

/// The same for any holder, and any worker that has reported lately.
std::optional<std::string> why_fleet_ignores_orders(const fleet::TableContents& table, WallTime now,
                                                    const Settings& settings);

}  // namespace tailrace::admin
