#include "base/settings/settings.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/require.hpp"
#include "base/settings/properties.hpp"
#include "base/settings/variables.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

/// What a setting accepts, and where it goes.
struct Type {
  std::string accepts;
  /// Returns the value as the reference spells it, or nothing if it is not accepted.
  std::function<std::optional<std::string>(Settings&, std::string_view)> store;
  /// The names of the member's values, in their order.
  std::vector<std::string_view> choices{};
};

struct Setting {
  std::string_view name;
  Type type;
  std::string_view default_value;
  std::string_view help;
  /// Gives the value of its member of Tuning as text, if it has one that is set.
  std::function<std::optional<std::string>(const Tuning&, const Type&)> typed{};
};

constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();
constexpr int64_t day = 86'400'000;

/// `member` is a pointer to a member of `Settings`, or what `of` returns. A Duration is given in milliseconds.
Type whole(auto member, int64_t least, int64_t most) {
  return {most == unbounded ? fmt::format("{} or more", least) : fmt::format("{} to {}", least, most),
          [=](Settings& settings, std::string_view text) -> std::optional<std::string> {
            const auto number = parse_number<int64_t>(text);
            if (!number || *number < least || *number > most) return std::nullopt;
            auto& value = std::invoke(member, settings);
            if constexpr (std::same_as<decltype(value), Duration&>) {
              value = std::chrono::milliseconds(*number);
            } else {
              value = *number;
            }
            return std::to_string(*number);
          }};
}

Type one_of(auto member, std::vector<std::string_view> names) {
  const auto store = [=](Settings& settings, std::string_view text) -> std::optional<std::string> {
    const auto found = std::ranges::find(names, to_lower(text), to_lower);
    if (found == names.end()) return std::nullopt;
    auto& value = std::invoke(member, settings);
    value = static_cast<std::remove_cvref_t<decltype(value)>>(found - names.begin());
    return std::string(*found);
  };
  return {fmt::format("{}", fmt::join(names, ", ")), store, names};
}

Type flag(auto member) { return one_of(member, {"false", "true"}); }

Type text(std::string Settings::* member) {
  return {"text", [=](Settings& settings, std::string_view value) { return settings.*member = value; }};
}

template <class Value>
auto typed(std::optional<Value> Tuning::* member) {
  return [=](const Tuning& tuning, const Type& type) {
    return (tuning.*member).transform([&](const Value& value) {
      if constexpr (std::same_as<Value, std::chrono::milliseconds>) {
        return std::to_string(value.count());
      } else if constexpr (std::is_enum_v<Value>) {
        const auto index = static_cast<size_t>(value);
        return index < type.choices.size() ? std::string(type.choices[index]) : std::to_string(index);
      } else {
        return fmt::to_string(value);
      }
    });
  };
}

template <class Member>
auto of(NewTable Settings::* table, Member NewTable::* member) {
  return [=](Settings& settings) -> Member& { return settings.*table.*member; };
}

Type billing_mode(NewTable Settings::* table) {
  return one_of(of(table, &NewTable::provisioned), {"PAY_PER_REQUEST", "PROVISIONED"});
}

Type units(NewTable Settings::* table, int64_t NewTable::* member) { return whole(of(table, member), 1, unbounded); }

/// The limits are DynamoDB's.
Type tags(NewTable Settings::* table) {
  const auto store = [=](Settings& settings, std::string_view text) -> std::optional<std::string> {
    if (!is_utf8(text)) return std::nullopt;
    std::map<std::string, std::string> parsed;
    for (const std::string_view pair : split(text, ',')) {
      if (trim(pair).empty()) continue;
      const size_t equals = pair.find('=');
      if (equals == std::string_view::npos) return std::nullopt;
      const std::string_view key = trim(pair.substr(0, equals));
      const std::string_view value = trim(pair.substr(equals + 1));
      const bool allowed = !key.empty() && !to_lower(key).starts_with("aws:") && count_characters(key) <= 128 &&
                           count_characters(value) <= 256;
      if (!allowed || !parsed.emplace(key, value).second || parsed.size() > 50) return std::nullopt;
    }
    (settings.*table).tags = std::move(parsed);
    return std::string(text);
  };
  return {
      "up to 50 of KEY=VALUE with commas between; keys differ, have up to 128 characters and do not begin with "
      "aws:, and values have up to 256",
      store};
}

const std::vector<Setting>& table() {
  using S = Settings;
  static const std::vector<Setting> settings = {
      {"retrievalMode", one_of(&S::retrieval_mode, {"POLLING", "FANOUT"}), "POLLING",
       "Poll each shard, or have its records pushed by enhanced fan-out, which AWS bills separately.",
       typed(&Tuning::retrieval_mode)},
      {"fanoutConfig.consumerName", text(&S::consumer_name), "",
       "The fan-out consumer to find or register, if it is not named after the application."},
      {"fanoutConfig.consumerArn", text(&S::consumer_arn), "",
       "A fan-out consumer to use as it is, with no look-up or registration."},
      {"fanoutConfig.idleTimeoutMillis", whole(&S::subscription_idle_limit, 100, 300'000), "30000",
       "A subscription that is silent for this long is made again."},
      {"maxRecords", whole(&S::max_records, 1, 10'000), "10000",
       "The most stored records in one read. Fewer are asked for when memory is short.", typed(&Tuning::max_records)},
      {"idleTimeBetweenReadsInMillis", whole(&S::idle_time, 0, 240'000), "1000",
       "The time between reads of a shard that is caught up. One that is behind is read as fast as its quota allows. "
       "Neither is read more than 5 times a second. Caught-up shards are read in groups, so the first pause can be "
       "shorter.",
       typed(&Tuning::idle_time_between_reads)},
      {"kinesisEncoding", one_of(&S::kinesis_encoding, {"AUTO", "CBOR", "JSON"}), "AUTO",
       "How records are asked for. AUTO is CBOR at AWS's own endpoints, which takes less CPU and a quarter fewer "
       "bytes, and JSON elsewhere. If CBOR fails, the stream is read in JSON."},
      {"memoryBudgetMiB", whole(&S::memory_budget_mib, 32, 1 << 20), "128",
       "The memory for records, over all shards. Consumers in one process share the largest budget among them.",
       typed(&Tuning::memory_budget_mib)},
      {"stopAfterRecords", whole(&S::stop_after_records, 0, unbounded), "0",
       "Stop cleanly after delivering exactly this many records. 0 means never.", typed(&Tuning::stop_after_records)},
      {"stopWhenCaughtUp", flag(&S::stop_when_caught_up), "false",
       "Stop cleanly once every shard has been read to its tip, or is in the hands of another live worker.",
       typed(&Tuning::stop_when_caught_up)},
      {"onMisroutedAggregate", one_of(&S::drop_misrouted_aggregates, {"deliver", "drop"}), "deliver",
       "For a KPL aggregate with a key outside its shard's range. Java drops it, which loses nothing only if every "
       "producer is the KPL and sends those records again."},
      {"decode", one_of(&S::decoding, {"none", "gzip", "cloudwatch-logs"}), "none",
       "[Unpack each record](records.md#decoding) before it is delivered."},
      {"scanReadUnitsPerSecond", whole(&S::scan_units_per_second, 0, 100'000'000), "0",
       "What the whole fleet may use to read a table's [existing items](change-streams.md#existing-items). 0 is half "
       "of the table's read limit, or 6,000 if it has none."},

      {"checkpointMode", one_of(&S::checkpoint_mode, {"automatic", "explicit"}), "automatic",
       "Whether acknowledged records are checkpointed with each lease renewal, or only when the handler asks.",
       typed(&Tuning::checkpoint_mode)},
      {"callProcessRecordsEvenForEmptyRecordList", flag(&S::deliver_empty_batches), "false",
       "Deliver empty batches too, which gives an idle shard's handler a regular turn."},
      {"handlerThreads", whole(&S::handler_threads, 1, 1024), "8",
       "How many shards' handlers the library can run at the same moment.", typed(&Tuning::handler_threads)},
      {"taskBackoffTimeMillis", whole(&S::handler_backoff, 1, day), "500",
       "The pause after a handler throws. It doubles with each failure, up to 30 s."},
      {"maxHandlerAttempts", whole(&S::max_handler_attempts, 0, unbounded), "0",
       "How often a batch is tried before `onHandlerFailure` applies. 0 means for ever. With `skip` or `deadLetter`, "
       "the default is 3.",
       typed(&Tuning::max_handler_attempts)},
      {"onHandlerFailure", one_of(&S::on_handler_failure, {"stop", "skip", "deadLetter", "retry"}), "stop",
       "`stop` ends the consumer with an error. `skip` and `deadLetter` deliver the batch again one record at a time, "
       "and set aside only the records that use up their attempts. `retry` [finds the record](poison-records.md), and "
       "tries it for ever.",
       typed(&Tuning::on_handler_failure)},
      {"deadLetters", text(&S::dead_letters), "",
       "A file or `s3://BUCKET/PREFIX` for [dead letters](poison-records.md#dead-letters). With it, "
       "`onHandlerFailure` is `deadLetter` by default."},
      {"maxFailedRecordsPercent", whole(&S::max_failed_records_percent, 1, 100), "90",
       "If more of a stream's records than this are skipped or dead-lettered, the set-up counts as wrong, and the "
       "consumer [ends with an error](library.md#when-nearly-every-record-fails). 100 allows any number."},
      {"shutdownGraceMillis", whole(&S::shutdown_grace, 0, day), "25000",
       "How long a stop waits for handlers and their acknowledgements.", typed(&Tuning::shutdown_grace)},
      {"startupTimeoutMillis", whole(&S::startup_timeout, 0, day), "300000",
       "How long a starting worker waits for a service that throttles or fails, and for a stream or table that is "
       "being created."},
      {"accessDeniedGraceMillis", whole(&S::access_denied_grace, 0, day), "300000",
       "How long a running worker retries a call that worked before and is now denied, or any write of a sink. Then it "
       "ends with the error."},
      {"readerStallMillis", whole(&S::reader_stall, 1000, day), "60000",
       "A shard's reader is restarted when a read is this long overdue. See [monitoring](monitoring.md)."},
      {"handlerStallMillis", whole(&S::handler_stall, 1000, day), "60000",
       "A handler is stuck when it has been at one call, or failing at it, for this long."},
      {"onStuckHandler", one_of(&S::release_stuck_lease, {"report", "releaseLease"}), "report",
       "Whether a stuck handler is only reported, or its shard also goes to another worker."},
      {"onAgedOutRecords", one_of(&S::stop_on_aged_out_records, {"report", "stop"}), "report",
       "When records have left the stream unread: log an error and read on, or end with that error."},
      {"logFormat", one_of(&S::log_format, {"text", "json"}), "text", "The form of the log's lines on stderr."},
      {"logLevel", one_of(&S::log_level, {"debug", "info", "warning", "error"}), "info", "The least that is logged.",
       typed(&Tuning::log_level)},
      {"tableName", text(&S::table_name), "", "The lease table, if it is not named after the application.",
       typed(&Tuning::table_name)},
      {"leaseTableDeletionProtectionEnabled", flag(of(&S::lease_table, &NewTable::deletion_protection)), "false",
       "Protect the lease table from deletion when creating it."},
      {"billingMode", billing_mode(&S::lease_table), "PAY_PER_REQUEST",
       "How a [new lease table](lease-table.md#creating-the-tables) is billed."},
      {"initialLeaseTableReadCapacity", units(&S::lease_table, &NewTable::read_units), "10",
       "The read units of a new lease table, and of its index, if it is `PROVISIONED`."},
      {"initialLeaseTableWriteCapacity", units(&S::lease_table, &NewTable::write_units), "10",
       "Their write units. A lease takes three in each `failoverTimeMillis`."},
      {"leaseTablePitrEnabled", flag(of(&S::lease_table, &NewTable::point_in_time_recovery)), "false",
       "Turn point-in-time recovery on for the lease table, new or not, when a worker starts."},
      {"tags", tags(&S::lease_table), "", "The tags of a new lease table."},
      {"failoverTimeMillis", whole(&S::failover_time, 300, day), "10000",
       "A lease that is not renewed for this long has expired. Renewals come about three times as often. "
       "It must be the same throughout a fleet.",
       typed(&Tuning::failover_time)},
      {"leaseDiscoveryIntervalMillis", whole(&S::discovery_interval, 10, day), "1000",
       "How often a worker looks for leases that it was given, and at the leader lock. Keep it well under "
       "`failoverTimeMillis`. A [quiet fleet](fleet.md#a-quiet-fleet) or a [provisioned "
       "table](fleet.md#provisioned-tables) can stretch it."},
      {"gracefulLeaseHandoffTimeoutMillis", whole(&S::handoff_timeout, 0, day), "30000",
       "How long a handoff waits for the handler and its acknowledgements."},
      {"cleanupLeasesUponShardCompletion", flag(&S::clean_up_leases), "true",
       "Delete a finished shard's lease once all its children have checkpoints."},
      {"completedLeaseCleanupIntervalMillis", whole(&S::cleanup_interval, 10, day), "300000",
       "How often a finished lease is considered for deletion."},
      {"workerMetricsReporterFreqInMillis", whole(&S::report_interval, 1000, day), "30000",
       "How often a worker reports its CPU use. One that is silent for twice as long gets no leases. "
       "It must be the same throughout a fleet."},
      {"disableWorkerMetrics", flag(&S::disable_worker_metrics), "false",
       "Report no CPU use, so that this worker is balanced by throughput alone."},
      {"dynamoDbLockBasedLeaderLeaseDurationInMillis", whole(&S::lock_duration, 300, day), "7000",
       "How long the leader lock lasts. Heartbeats come three times as often. A quiet fleet stretches both."},
      {"leaseAssignmentIntervalMillis", whole(&S::assignment_interval, 10, day), "1000",
       "How often the leader scans the table. From 2,000 items on, the interval grows with the table, up to tenfold. "
       "A quiet fleet or a provisioned table can stretch it too."},
      {"shardSyncIntervalMillis", whole(&S::shard_sync_interval, 100, day), "60000",
       "How often the leader lists the shards when nothing looks amiss."},
      {"leaseAssignmentStrategy", one_of(&S::strategy, {"WORKER_UTILIZATION_AWARE", "LEASE_COUNT_BASED"}),
       "WORKER_UTILIZATION_AWARE", "Balance by CPU and throughput, or by the number of leases."},
      {"reBalanceThresholdPercentage", whole(&S::rebalance_threshold_percent, 0, 100), "10",
       "Leases move only if that changes a worker's load by at least this much."},
      {"maxLeasesForWorker", whole(&S::max_leases_per_worker, 1, unbounded), "2147483647",
       "The most unfinished leases that the leader gives one worker."},
      {"maxThroughputPerHostKBps", whole(&S::max_kibps_per_worker, 0, unbounded), "0",
       "A worker that reads more KiB a second than this is given no further lease. 0 means no limit."},
      {"formerStreamsLeasesDeletionStrategy",
       one_of(&S::former_streams, {"NO_STREAMS_LEASES_DELETION", "FORMER_STREAMS_AUTO_DETECTION_DEFERRED_DELETION",
                                   "PROVIDED_STREAMS_DEFERRED_DELETION"}),
       "NO_STREAMS_LEASES_DELETION",
       "Which [streams that have left the list](many-streams.md) lose their leases: none, all, or the retired ones."},
      {"waitPeriodToDeleteFormerStreamsMillis", whole(&S::former_streams_wait, 0, 7 * day), "600000",
       "How long such a stream has to come back, with its checkpoints."},
      {"streamInfoMode", one_of(&S::track_stream_info, {"DISABLED", "TRACK_ONLY"}), "DISABLED",
       "Whether the leader stores each stream's `StreamId` in an item, as KCL 3.4 and later can."},
      {"coordinatorStateTableName", text(&S::coordinator_table_name), "",
       "The coordinator table of a three-table application, if it is not `APP-CoordinatorState`."},
      {"workerMetricsTableName", text(&S::metrics_table_name), "",
       "Its worker metrics table, if that is not `APP-WorkerMetricStats`."},
      {"createThreeTables", flag(&S::create_three_tables), "false",
       "Give a new application three tables, so that KCL 3.0-3.4 workers can join it."},
      {"coordinatorStateBillingMode", billing_mode(&S::coordinator_table), "PAY_PER_REQUEST",
       "How a new coordinator table is billed."},
      {"coordinatorStateReadCapacity", units(&S::coordinator_table, &NewTable::read_units), "10",
       "Its read units, if it is `PROVISIONED`."},
      {"coordinatorStateWriteCapacity", units(&S::coordinator_table, &NewTable::write_units), "10",
       "Its write units, if it is `PROVISIONED`."},
      {"coordinatorStateDeletionProtectionEnabled", flag(of(&S::coordinator_table, &NewTable::deletion_protection)),
       "false", "Protect it from deletion when creating it."},
      {"coordinatorStatePointInTimeRecoveryEnabled", flag(of(&S::coordinator_table, &NewTable::point_in_time_recovery)),
       "false", "Turn point-in-time recovery on for it, new or not, when a worker starts."},
      {"coordinatorStateTags", tags(&S::coordinator_table), "", "The tags of a new coordinator table."},
      {"workerMetricsBillingMode", billing_mode(&S::metrics_table), "PAY_PER_REQUEST",
       "How a new worker metrics table is billed."},
      {"workerMetricsReadCapacity", units(&S::metrics_table, &NewTable::read_units), "10",
       "Its read units, if it is `PROVISIONED`."},
      {"workerMetricsWriteCapacity", units(&S::metrics_table, &NewTable::write_units), "10",
       "Its write units, if it is `PROVISIONED`."},
      {"workerMetricsDeletionProtectionEnabled", flag(of(&S::metrics_table, &NewTable::deletion_protection)), "false",
       "Protect it from deletion when creating it."},
      {"workerMetricsPointInTimeRecoveryEnabled", flag(of(&S::metrics_table, &NewTable::point_in_time_recovery)),
       "false", "Turn point-in-time recovery on for it, new or not, when a worker starts."},
      {"workerMetricsTags", tags(&S::metrics_table), "", "The tags of a new worker metrics table."},
      {"migrateAllEntitiesToLeaseTable", flag(&S::migrate_to_single_table), "false",
       "Run phase 2 of [the migration](migration.md) to a single table."},
      {"tableMigrationCompleteBakeTimeSeconds", whole(&S::migration_bake_seconds, 3600, 604'800), "86400",
       "How long phase 2 must hold before the migration becomes final."},
      {"clientVersionConfig",
       one_of(&S::version_config, {"DETECT", "CLIENT_VERSION_CONFIG_3X", "CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X",
                                   "CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X_PHASE1"}),
       "DETECT",
       "The stage of [an upgrade from KCL 2.x](upgrade.md). `DETECT` follows what is stored, and refuses a table that "
       "2.x may be using."},
      {"upgradeBakeTimeMillis", whole(&S::upgrade_bake, 0, day), "600000",
       "How long the fleet must be ready before each step of that upgrade."},
      {"maxLeasesToStealAtOneTime", whole(&S::max_leases_to_steal, 1, unbounded), "1",
       "While working as KCL 2.x does, how many leases a worker takes from a live one in a round."},
      {"metricsLevel", one_of(&S::metrics_level, {"NONE", "SUMMARY", "DETAILED"}), "NONE",
       "Which [metrics](metrics.md) go to CloudWatch, where they are billed."},
      {"metricsEnabledDimensions", text(&S::metrics_dimensions), "ALL",
       "The dimensions kept: `ALL`, or some of `Operation`, `ShardId`, `StreamId` and `WorkerIdentifier`, with "
       "commas."},
      {"metricsBufferTimeMillis", whole(&S::metrics_interval, 100, day), "10000", "How often metrics are published."},
      {"metricsMaxQueueSize", whole(&S::metrics_max_series, 1, unbounded), "10000",
       "The most series that wait to be published. Further ones are dropped."},
  };
  return settings;
}

bool is_name_of(const Setting& setting, std::string_view name) {
  return to_lower(trim(name)) == to_lower(setting.name);
}

const Setting& setting_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Setting& setting : table()) {
    if (is_name_of(setting, name)) return setting;
    names.push_back(setting.name);
  }
  const auto guess = closest_match(trim(name), names);
  throw Error(Errc::invalid_argument, fmt::format("there is no setting '{}'", name),
              guess ? fmt::format("did you mean '{}'?", *guess) : "`tailrace settings` lists them");
}

/// Returns the value as the reference spells it.
std::string store(const Setting& setting, std::string_view value, Settings& settings) {
  if (std::optional<std::string> spelled = setting.type.store(settings, trim(value))) return std::move(*spelled);
  throw Error(Errc::invalid_argument, fmt::format("{} cannot be '{}'", setting.name, value),
              "it takes " + setting.type.accepts);
}

std::string checked(const Setting& setting, std::string_view value) {
  Settings unused;
  return store(setting, value, unused);
}

std::optional<std::string> find_value(const SettingValues& values, const Setting& setting) {
  std::optional<std::string> last;
  for (const auto& [name, value] : values) {
    if (is_name_of(setting, name)) last = checked(setting, value);
  }
  return last;
}

}  // namespace

Settings::Settings() {
  for (const Setting& setting : table()) store(setting, setting.default_value, *this);
}

Settings::Settings(const SettingValues& values) : Settings() {
  for (const auto& [name, value] : complete_settings(values)) set(name, value);
}

void Settings::set(std::string_view name, std::string_view value) { store(setting_named(name), value, *this); }

void set_setting(SettingValues& values, std::string_view name, std::string_view value) {
  const Setting& setting = setting_named(name);
  std::string spelled = checked(setting, value);
  std::erase_if(values, [&](const auto& each) { return is_name_of(setting, each.first); });
  values.emplace(setting.name, std::move(spelled));
}

void set_setting(SettingValues& values, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  require_valid(equals != std::string_view::npos, fmt::format("{} has no value", assignment), "write KEY=VALUE");
  set_setting(values, trim(assignment.substr(0, equals)), trim(assignment.substr(equals + 1)));
}

SettingValues read_settings(const std::string& path) {
  SettingValues values;
  for (const Property& property : read_properties(path)) {
    try {
      set_setting(values, property.key, property.value);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: line {}: {}", path, property.line, error.cause()), error.remedy());
    }
  }
  return values;
}

namespace {

SettingValues with_environment(SettingValues values) {
  for (const SettingVariable& each : find_variables(setting_names())) {
    try {
      if (!find_value(values, setting_named(each.name))) set_setting(values, each.name, each.value);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: {}", each.variable, error.cause()), error.remedy());
    }
  }
  return values;
}

}  // namespace

SettingValues settings_from_environment() { return with_environment({}); }

SettingValues complete_settings(SettingValues values) {
  const auto add_unless_given = [&values](std::string_view name, std::string_view value) {
    if (!find_value(values, setting_named(name))) set_setting(values, name, value);
  };
  values = with_environment(std::move(values));
  if (!setting_value(values, "deadLetters").empty()) add_unless_given("onHandlerFailure", "deadLetter");
  if (const std::string action = setting_value(values, "onHandlerFailure"); action == "deadLetter" || action == "skip")
    add_unless_given("maxHandlerAttempts", "3");
  return values;
}

std::string setting_value(const SettingValues& values, std::string_view name) {
  const Setting& setting = setting_named(name);
  return find_value(values, setting).value_or(std::string(setting.default_value));
}

SettingValues merge_settings(SettingValues named, const Tuning& typed) {
  for (const Setting& setting : table()) {
    const std::optional<std::string> value = setting.typed ? setting.typed(typed, setting.type) : std::nullopt;
    if (!value) continue;
    if (const auto other = find_value(named, setting); other && other != checked(setting, *value)) {
      throw Error(Errc::invalid_argument,
                  fmt::format("{} is '{}' in ConsumerOptions::tuning, but '{}' in ConsumerOptions::settings",
                              setting.name, *value, *other),
                  "give it in only one of them");
    }
    set_setting(named, setting.name, *value);
  }
  return named;
}

std::vector<std::string_view> setting_names() {
  return table() | std::views::transform(&Setting::name) | std::ranges::to<std::vector>();
}

std::map<std::string_view, std::string_view> setting_defaults() {
  std::map<std::string_view, std::string_view> defaults;
  for (const Setting& setting : table()) defaults.emplace(setting.name, setting.default_value);
  return defaults;
}

std::vector<SettingDescription> describe_settings() {
  std::vector<SettingDescription> rows;
  for (const Setting& setting : table()) {
    rows.push_back({.name = std::string(setting.name),
                    .accepts = setting.type.accepts,
                    .choices = {setting.type.choices.begin(), setting.type.choices.end()},
                    .default_value = std::string(setting.default_value),
                    .help = std::string(setting.help)});
  }
  return rows;
}

std::string settings_reference() {
  std::string page =
      "# Settings\n\n"
      "Give these with `--set KEY=VALUE`, in a properties file named by `--config`, or in "
      "`ConsumerOptions::settings`.\n"
      "[In Python](python.md#settings) they are keywords. Each is also [an environment "
      "variable](containers.md#settings), "
      "such as `TAILRACE_MAX_RECORDS`.\n"
      "Where KCL has a name for a setting, it is the name here. `tailrace settings` prints this page.\n\n"
      "| Setting | Values | Default | Meaning |\n|---|---|---|---|\n";
  for (const Setting& setting : table()) {
    page += fmt::format("| `{}` | {} | {} | {} |\n", setting.name, setting.type.accepts, setting.default_value,
                        setting.help);
  }
  return page;
}

}  // namespace tailrace
