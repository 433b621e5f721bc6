// Every KCL application of a region at once: what `tailrace apps` and `tailrace migrate offline` do. See
// docs/account.md.
//
// Every call blocks, and throws Error if it fails. Callbacks run on the calling thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/admin.hpp"
#include "tailrace/metric.hpp"
#include "tailrace/settings.hpp"

namespace tailrace::admin {

/// What an `Application` must be given to find an application's tables.
struct ApplicationName {
  std::string name{};
  /// The names of the tables that are not named after it.
  SettingValues tables{};
};

struct ApplicationSummary : ApplicationName {
  /// `unknown` if it has side tables that could not be found, or its tables could not be read or contradict each other.
  enum class Layout { single, three, unknown };

  std::string lease_table{};
  Layout layout = Layout::unknown;
  /// Those of its coordinator and metrics tables that exist. A migration and its clean-up would free them.
  std::vector<std::string> side_tables{};
  /// What its workers are, or last were: `KCL 1-2`, `KCL 3.0-3.4`, `KCL 3.5` or `Tailrace`. Empty if that is not known.
  std::vector<std::string> versions{};
  MigrationStatus migration{};
  size_t live_workers = 0;
  /// The unfinished ones.
  size_t leases = 0;
  /// Empty if the tables do not name them, as Java's do not for a single stream.
  std::vector<std::string> streams{};
  /// That of its worst shard. Nothing unless every shard could be measured.
  std::optional<Lag> lag{};
  /// Its side tables might belong to another lease table, so a person should confirm the names before a migration.
  bool tables_are_guessed = false;
};

std::string_view name_of(ApplicationSummary::Layout layout);

/// A coordinator or metrics table for which no lease table was found.
struct LeftoverTable {
  std::string name{};
  /// False if a worker still reports to it, or if some application's side tables were not found.
  bool is_abandoned = false;
};

struct AccountProblem {
  /// A stable code, such as `near_quota`.
  std::string kind{};
  /// An application or a table. Empty for the account as a whole.
  std::string subject{};
  std::string description{};
};

/// Its text comes from the tables as it is. Pass that through `printable` before it goes to a terminal.
struct AccountStatus {
  Timestamp time{};
  std::string region{};
  /// Of any kind.
  size_t tables = 0;
  size_t table_quota = 0;
  /// Service Quotas did not answer, so that is AWS's default.
  bool quota_is_assumed = true;
  /// Each in order of name.
  std::vector<ApplicationSummary> applications{};
  std::vector<LeftoverTable> leftover_tables{};
  std::vector<AccountProblem> problems{};

  size_t tables_a_migration_would_free() const;
};

/// One line, as `tailrace apps --json` prints it.
std::string to_json(const AccountStatus& status);
/// What `tailrace apps --listen` serves.
std::vector<Metric> to_metrics(const AccountStatus& status);

struct AccountStatusOptions {
  /// The lag from which a running application is a problem.
  std::chrono::seconds max_lag{300};
  /// Is told of each stage, in a few words.
  std::function<void(const std::string& progress)> on_progress{};
};

/// One application's part in a plan.
struct OfflineMove {
  std::string application{};
  /// Sentences, in order. Empty if it has one table already.
  std::vector<std::string> steps{};
  /// Why it cannot be moved, or was not. That does not stop the others.
  std::optional<Error> failure{};
};

/// A move of stopped applications to one table that has not been made yet. It may outlive its Account.
class OfflineMigrationPlan {
 public:
  OfflineMigrationPlan(OfflineMigrationPlan&&) noexcept;
  OfflineMigrationPlan& operator=(OfflineMigrationPlan&&) noexcept;
  ~OfflineMigrationPlan();

  /// In the order given.
  const std::vector<OfflineMove>& moves() const;

  /// Makes sure that no worker lives, which takes up to 40 s for all applications together. Saves each one's backup in
  /// the folder, which is made if need be, moves it, and tells `on_done`. Afterwards KCL 3.0-3.4 cannot run on it. If
  /// it is interrupted, a new plan has what is left.
  void apply(const std::string& backup_folder = {}, const std::function<void(const OfflineMove&)>& on_done = {});

 private:
  friend class Account;
  struct State;
  explicit OfflineMigrationPlan(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

struct AccountOptions {
  AwsOptions aws{};
  /// As in `ApplicationOptions`, for all applications alike. The names of tables do not count here.
  SettingValues settings{};
  LogCallback log{};
};

/// No call here writes anything. Any number of threads can use one at once, and copies are cheap.
class Account {
 public:
  /// Contacts nothing. Throws `Errc::invalid_argument` for a wrong setting or a missing region.
  explicit Account(const AccountOptions& options = {});

  /// Makes at most 100 requests a second to DynamoDB, and spends at most 30 s on lag.
  AccountStatus status(const AccountStatusOptions& options = {}) const;

  /// The quick part of that: with no lag, and only the workers that report. Throws if a table cannot be described,
  /// since the list might then lack an application.
  std::vector<ApplicationSummary> applications() const;

  OfflineMigrationPlan plan_offline_migration(const std::vector<ApplicationName>& applications) const;

 private:
  struct Config;
  std::shared_ptr<const Config> config_;
};

}  // namespace tailrace::admin
