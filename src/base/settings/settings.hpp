// The one table of settings, and the properties files that they can be read from. The table gives each setting its
// name, range, default and help, whether it is set by a flag, in a file, by name in code, or as a member of Tuning.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/logger.hpp"
#include "base/time.hpp"
#include "tailrace/settings.hpp"

namespace tailrace {

enum class AssignmentStrategy { utilization, lease_count };
enum class MetricsLevel { none, summary, detailed };
enum class VersionConfig { detect, v3, compatible_with_2x, phase_1 };
enum class KinesisEncoding { automatic, cbor, json };
enum class Decoding { none, gzip, cloudwatch_logs };
enum class FormerStreams { keep, delete_all, delete_retired };

/// What one of the application's tables is given when we create it.
struct NewTable {
  bool provisioned{};
  int64_t read_units{};
  int64_t write_units{};
  bool deletion_protection{};
  bool point_in_time_recovery{};
  std::map<std::string, std::string> tags;
};

/// Everything that can be tuned. The table in settings.cpp gives each member its name, range, default and meaning.
struct Settings {
  /// With every default.
  Settings();
  /// With these values, and for the others as `complete_settings` finds them.
  explicit Settings(const SettingValues& values);

  /// Names match in any letter case. Throws `Errc::invalid_argument`, with a suggestion for an unknown name.
  void set(std::string_view name, std::string_view value);

  RetrievalMode retrieval_mode{};
  std::string consumer_name;
  std::string consumer_arn;
  Duration subscription_idle_limit{};
  int64_t max_records{};
  Duration idle_time{};
  KinesisEncoding kinesis_encoding{};
  int64_t memory_budget_mib{};
  int64_t stop_after_records{};
  bool stop_when_caught_up{};
  bool drop_misrouted_aggregates{};
  Decoding decoding{};
  int64_t scan_units_per_second{};

  CheckpointMode checkpoint_mode{};
  bool deliver_empty_batches{};
  int64_t handler_threads{};
  Duration handler_backoff{};
  int64_t max_handler_attempts{};
  FailureAction on_handler_failure{};
  std::string dead_letters;
  int64_t max_failed_records_percent{};
  Duration shutdown_grace{};
  Duration startup_timeout{};
  Duration access_denied_grace{};

  Duration reader_stall{};
  Duration handler_stall{};
  bool release_stuck_lease{};
  bool stop_on_aged_out_records{};
  LogLevel log_level{};
  LogFormat log_format{};

  std::string table_name;
  NewTable lease_table;
  Duration failover_time{};
  Duration discovery_interval{};
  Duration handoff_timeout{};
  bool clean_up_leases{};
  Duration cleanup_interval{};
  Duration report_interval{};
  bool disable_worker_metrics{};

  Duration lock_duration{};
  Duration assignment_interval{};
  Duration shard_sync_interval{};
  AssignmentStrategy strategy{};
  int64_t rebalance_threshold_percent{};
  int64_t max_leases_per_worker{};
  int64_t max_kibps_per_worker{};

  FormerStreams former_streams{};
  Duration former_streams_wait{};
  bool track_stream_info{};

  std::string coordinator_table_name;
  std::string metrics_table_name;
  NewTable coordinator_table;
  NewTable metrics_table;
  bool create_three_tables{};
  bool migrate_to_single_table{};
  int64_t migration_bake_seconds{};
  VersionConfig version_config{};
  Duration upgrade_bake{};
  int64_t max_leases_to_steal{};

  MetricsLevel metrics_level{};
  std::string metrics_dimensions;
  Duration metrics_interval{};
  int64_t metrics_max_series{};
};

/// Adds what the environment gives for the settings that have no value yet, and then the defaults that depend on
/// others.
SettingValues complete_settings(SettingValues values);

std::vector<std::string_view> setting_names();

/// Every setting's default, by its name.
std::map<std::string_view, std::string_view> setting_defaults();

/// Adds the typed values to the named ones. Throws `Errc::invalid_argument` if a setting has two different values.
SettingValues merge_settings(SettingValues named, const Tuning& typed);

}  // namespace tailrace
