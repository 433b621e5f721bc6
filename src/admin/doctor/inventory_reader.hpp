#pragma once

#include "admin/doctor/inventory.hpp"
#include "admin/doctor/job.hpp"
#include "admin/doctor/services.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::doctor {

/// Names all that the job touches, with nothing yet known of it. Contacts nothing, and throws `Errc::invalid_argument`
/// for a name that a worker would refuse too.
Inventory list_resources(Services& services, const Job& job);

/// Fills the inventory in, by calls that only read. It keeps each failure, and goes on.
Task<> describe_resources(EventLoop& loop, Services& services, const Job& job, Inventory& inventory);

/// Lists the services that the job uses, with what has gone wrong at each so far.
Task<std::vector<Endpoint>> list_endpoints(Services& services, const Job& job, const Inventory& inventory);

}  // namespace tailrace::doctor
