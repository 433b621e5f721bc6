// A consumer's settings. docs/settings.md gives the name, range, default and meaning of each.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/log.hpp"

namespace tailrace {

enum class RetrievalMode { polling, fan_out };
/// `on_request` is `explicit` in the settings.
enum class CheckpointMode { automatic, on_request };
enum class FailureAction { stop, skip, dead_letter, retry };

/// The settings that most programs touch, as types. What is unset has the value that it is given by name, or else its
/// default. Each stands for the setting of like name, and is checked as that is.
struct Tuning {
  std::optional<RetrievalMode> retrieval_mode{};
  std::optional<int64_t> max_records{};
  std::optional<std::chrono::milliseconds> idle_time_between_reads{};
  std::optional<int64_t> memory_budget_mib{};
  std::optional<int64_t> stop_after_records{};
  std::optional<bool> stop_when_caught_up{};
  std::optional<CheckpointMode> checkpoint_mode{};
  std::optional<int64_t> handler_threads{};
  std::optional<int64_t> max_handler_attempts{};
  std::optional<FailureAction> on_handler_failure{};
  std::optional<std::chrono::milliseconds> shutdown_grace{};
  std::optional<LogLevel> log_level{};
  std::optional<std::string> table_name{};
  std::optional<std::chrono::milliseconds> failover_time{};
};

/// Any settings as text, by name. Names and choices match in any letter case.
using SettingValues = std::map<std::string, std::string>;

// The next five throw `Errc::invalid_argument` for a value that is out of range, and for an unknown name, with a
// suggestion.

/// Replaces any earlier value, however its name was spelled.
void set_setting(SettingValues& values, std::string_view name, std::string_view value);
/// The same for `name=value`.
void set_setting(SettingValues& values, std::string_view assignment);
/// Reads a properties file of up to 1 MiB. An error names the file and the line.
SettingValues read_settings(const std::string& path);
/// Those that variables such as `TAILRACE_MAX_RECORDS` give. Whatever takes settings falls back on these by itself.
SettingValues settings_from_environment();

/// The value among `values`, or else the default, spelled as in docs/settings.md.
std::string setting_value(const SettingValues& values, std::string_view name);

/// One row of docs/settings.md.
struct SettingDescription {
  std::string name;
  /// For people to read, such as `1 to 10000`.
  std::string accepts{};
  /// Empty unless it takes one of a few words. Those of a flag are `false` and `true`.
  std::vector<std::string> choices{};
  std::string default_value{};
  std::string help{};
};

std::vector<SettingDescription> describe_settings();

/// The page docs/settings.md.
std::string settings_reference();

}  // namespace tailrace
