// An account's status as JSON and as metrics.
#include <array>

#include "base/json.hpp"
#include "base/time.hpp"
#include "tailrace/account.hpp"

namespace tailrace::admin {

std::string_view name_of(ApplicationSummary::Layout layout) {
  constexpr std::array names{"single", "three", "unknown"};
  return names.at(static_cast<size_t>(layout));
}

size_t AccountStatus::tables_a_migration_would_free() const {
  size_t count = 0;
  for (const ApplicationSummary& application : applications) count += application.side_tables.size();
  return count;
}

std::string to_json(const AccountStatus& status) {
  JsonWriter out;
  out.begin_object().member("time", epoch_millis(status.time)).member("region", status.region);
  out.member("tables", status.tables)
      .member("tableQuota", status.table_quota)
      .member("quotaIsAssumed", status.quota_is_assumed);
  out.member("tablesAMigrationWouldFree", status.tables_a_migration_would_free());
  out.objects("applications", status.applications, [&](const ApplicationSummary& each) {
    out.member("name", each.name).member("leaseTable", each.lease_table).member("layout", name_of(each.layout));
    out.values("sideTables", each.side_tables)
        .member("tablesAreGuessed", each.tables_are_guessed)
        .values("versions", each.versions);
    out.member("clientVersion", each.migration.client_version).member("status", each.migration.table_migration);
    out.member("nextStepCode", name_of(each.migration.next_step_code));
    out.member("liveWorkers", each.live_workers).member("leases", each.leases).values("streams", each.streams);
    out.member("millisBehindLatest", each.lag.transform([](const Lag& lag) { return lag.behind.count(); }));
    out.member("lagIsUpperBound", each.lag && !each.lag->exact);
  });
  out.objects("leftoverTables", status.leftover_tables,
              [&](const LeftoverTable& each) { out.member("name", each.name).member("abandoned", each.is_abandoned); });
  out.objects("problems", status.problems, [&](const AccountProblem& each) {
    out.member("kind", each.kind).member("subject", each.subject).member("description", each.description);
  });
  return out.end_object().take();
}

std::vector<Metric> to_metrics(const AccountStatus& status) {
  using Labels = decltype(Metric::labels);
  std::vector<Metric> metrics;
  const auto gauge = [&metrics](const std::string& name, const char* help, auto value, Labels labels = {}) {
    metrics.push_back({"tailrace_" + name, help, Metric::Kind::gauge, std::move(labels), static_cast<double>(value)});
  };
  gauge("account_survey_timestamp_seconds", "When the tables were read.", epoch_millis(status.time) / 1000);
  gauge("account_tables", "The DynamoDB tables of the region.", status.tables);
  gauge("account_table_quota", "How many it may have.", status.table_quota);
  gauge("account_freeable_tables", "Those that migrating every application would free.",
        status.tables_a_migration_would_free());
  gauge("account_leftover_tables", "Side tables without a lease table.", status.leftover_tables.size());
  for (const AccountProblem& problem : status.problems)
    gauge("account_problem", "1 for each problem.", 1, {{"kind", problem.kind}, {"subject", problem.subject}});
  for (const ApplicationSummary& each : status.applications) {
    const Labels labels{{"application", each.name}};
    gauge("application_info", "1 for the layout and the state of the migrations.", 1,
          {{"application", each.name},
           {"layout", std::string(name_of(each.layout))},
           {"client_version", each.migration.client_version},
           {"table_migration", each.migration.table_migration},
           {"next_step", std::string(name_of(each.migration.next_step_code))}});
    gauge("application_live_workers", "Workers that report or renew their leases.", each.live_workers, labels);
    gauge("application_leases", "Unfinished leases.", each.leases, labels);
    if (each.lag && each.lag->exact)
      gauge("application_lag_seconds", "The age of the oldest record after a checkpoint.", to_seconds(each.lag->behind),
            labels);
  }
  return metrics;
}

}  // namespace tailrace::admin
