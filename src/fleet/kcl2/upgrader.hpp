// The upgrade from KCL 2.x to 3.x. Its stage is the client version in the item `Migration3.0`. A starting worker
// checks it first, so that it neither splits a fleet nor breaks its older workers.
#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Throws `Errc::conflict` if leases are held though no version is stored, and `clientVersionConfig` is not set.
void refuse_unexpected_kcl_2x(const std::string& table_name, const TableContents& table, const Settings& settings);

/// The client version to start in. If it differs from what is stored, the caller stores it, unless it is `init`.
/// Throws `Errc::conflict` if a fleet with no version here may be running, and the settings do not allow for it.
Task<ClientVersion> choose_version(Tables& tables, const TableContents& table, const Settings& settings);

/// What keeps a fleet that works as KCL 2.x does from its next stage, apart from the index. Empty if nothing does.
std::vector<std::string> upgrade_blockers(const TableContents& table, WallTime now, Duration report_interval);

/// Every worker's part: the version to work in from now on. It is `current` if the stored one cannot be read.
Task<ClientVersion> poll_client_version(const Context& context, ClientVersion current);

/// The 2.x leader's part. It stores the next stage once the fleet has been ready for it for a whole bake time.
class Upgrader {
 public:
  explicit Upgrader(const Context& context) : context_(context) {}

  /// Takes each scan in turn, for as long as this worker leads.
  Task<> step(const TableContents& table);

 private:
  Task<> ask_for_index();

  const Context& context_;
  /// The stage in which the fleet has been ready without a break, and since when.
  std::optional<std::pair<ClientVersion, Instant>> ready_;
  Instant ask_for_index_at_ = Instant::min();
};

}  // namespace tailrace::fleet
