// The doctor tells whether a job can run here, and what it needs to run. Nothing in this folder changes anything at
// AWS. These are its steps, in order.
//
// It first takes an Inventory: the caller, and everything that the job touches (inventory_reader). The table of
// permissions turns that into a list of needs, which become an IAM policy (policy) or are tried one by one (probes).
// Last, it lists what would stop the job (problems). The steps that take no loop and no `Services` are pure.
#pragma once

#include <string_view>
#include <vector>

#include "admin/doctor/inventory.hpp"
#include "admin/doctor/resources.hpp"
#include "admin/doctor/services.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::doctor {

/// Names all that the job touches, with nothing yet known of it. Contacts nothing, and throws `Errc::invalid_argument`
/// for a name that a worker would refuse too.
Inventory list_resources(Services& services, const Job& job);

/// Fills the inventory in, by calls that only read. It keeps each failure, and goes on.
Task<> describe_resources(EventLoop& loop, Services& services, Inventory& inventory);
/// Its part for a Keyspaces sink: signs in, and reads the schema and one row.
Task<> describe_keyspaces_table(EventLoop& loop, Inventory& inventory);

/// One action on one resource.
struct Need {
  std::string_view action;
  Resource resource;
};

/// What to do with a need that depends on something that could not be looked up. A policy has it, so that the job can
/// run. A check does not, since its denial may be no problem at all.
enum class IfUnknown { include, leave_out };

/// Each once, in the order of the table. They point into the inventory.
std::vector<Need> needs_of(const Inventory& inventory, IfUnknown if_unknown);

Policy policy_for(const Inventory& inventory);

/// The part of a report that describes the resources. It has no endpoints, checks, problems or notes yet.
Report report_on(const Inventory& inventory);

/// Tries each need that can be tried without changing anything. The checks are in the order of the needs.
Task<std::vector<Check>> try_needs(Services& services, const Inventory& inventory, std::vector<Need> needs);

/// Lists the services that the job uses, with what has gone wrong at each so far.
Task<std::vector<Endpoint>> list_endpoints(Services& services, const Inventory& inventory);

/// Fills in the problems and notes of a report that has its endpoints and checks.
void add_problems(Report& report, const Inventory& inventory, WallTime local_time);
/// What keeps the job from reading another account's stream, whatever the policies allow.
std::vector<Error> sharing_obstacles(const Job& job, const StreamEntry& stream);

}  // namespace tailrace::doctor
