#include "aws/cloudwatch/metrics.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::cloudwatch {
namespace {

/// CloudWatch takes 1,000 metrics or 1 MB in a request. A series with the longest worker id, encoded, has under 2 KB.
constexpr size_t series_per_request = 500;
constexpr size_t longest_dimension_value = 1024;
constexpr size_t longest_namespace = 255;
constexpr size_t hash_digits = 16;

bool is_printable_ascii(char byte) { return byte >= ' ' && byte <= '~'; }

/// CloudWatch refuses a whole request for one name that is not printable ASCII, or is blank or too long. A name that it
/// takes is returned as it is. Any other is percent-encoded, cut to fit, and ends in `~` and a hash of the original, so
/// that names which differ still do.
std::string acceptable_name(std::string_view text, size_t longest, bool has_reserved_start) {
  if (!has_reserved_start && text.size() <= longest && std::ranges::all_of(text, is_printable_ascii) &&
      text.find_first_not_of(' ') != std::string_view::npos) {
    return std::string(text);
  }
  std::string encoded;
  for (const char byte : text) {
    const bool kept = is_printable_ascii(byte) && byte != ' ' && !(has_reserved_start && encoded.empty());
    encoded += kept ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return fmt::format("{}~{}", encoded.substr(0, longest - hash_digits - 1), sha256(text).substr(0, hash_digits));
}

}  // namespace

Metrics::Metrics(Runtime& runtime, const aws::Access& access, std::string name_space, const Settings& settings,
                 const Logger& log)
    : client_(runtime, access, aws::cloudwatch, {log}),
      name_space_(std::move(name_space)),
      level_(name_space_.empty() ? MetricsLevel::none : settings.metrics_level),
      settings_(settings),
      log_(log) {
  for (const std::string_view name : split(settings.metrics_dimensions, ','))
    enabled_dimensions_.push_back(to_lower(trim(name)));
}

void Metrics::record(const Dimensions& dimensions, std::string name, double value, std::string_view unit) {
  Series series{std::move(name), unit, dimensions};
  if (!std::ranges::contains(enabled_dimensions_, "all")) {
    std::erase_if(series.dimensions, [this](const auto& entry) {
      return !std::ranges::contains(enabled_dimensions_, to_lower(entry.first));
    });
  }
  if (std::cmp_greater_equal(gathered_.size(), settings_.metrics_max_series) && !gathered_.contains(series)) return;
  Statistics& statistics = gathered_.try_emplace(std::move(series), 0, 0, value, value).first->second;
  statistics = {statistics.count + 1, statistics.sum + value, std::min(statistics.minimum, value),
                std::max(statistics.maximum, value)};
}

std::string Metrics::take_request(std::map<Series, Statistics>& gathered) const {
  JsonWriter out;
  const bool is_reserved = name_space_.starts_with(':') || name_space_.starts_with("AWS/");
  out.begin_object().member("Namespace", acceptable_name(name_space_, longest_namespace, is_reserved));
  out.key("MetricData").begin_array();
  for (size_t taken = 0; taken < series_per_request && !gathered.empty(); ++taken, gathered.erase(gathered.begin())) {
    const auto& [series, statistics] = *gathered.begin();
    out.begin_object().member("MetricName", series.name).member("Unit", series.unit).key("Dimensions").begin_array();
    for (const auto& [name, value] : series.dimensions)
      out.begin_object()
          .member("Name", name)
          .member("Value", acceptable_name(value, longest_dimension_value, false))
          .end_object();
    out.end_array().key("StatisticValues").begin_object();
    out.member("SampleCount", statistics.count).member("Sum", statistics.sum);
    out.member("Minimum", statistics.minimum).member("Maximum", statistics.maximum).end_object().end_object();
  }
  return out.end_array().end_object().take();
}

Task<> Metrics::flush() {
  for (auto gathered = std::exchange(gathered_, {}); !gathered.empty();) {
    // One attempt: a repeat of a request that did arrive would count its samples twice.
    aws::Call call{.operation = "PutMetricData",
                   .resource = "namespace '" + name_space_ + "'",
                   .http = {.body = take_request(gathered)},
                   .retry = {.attempts = 1, .attempt_timeout = 5s}};
    const Result<aws::Reply> reply = co_await attempt(client_.send(std::move(call)));
    if (!reply && !failing_) log_.warning("metrics are being dropped: {}", reply.error().what());
    failing_ = !reply;
    if (failing_) co_return;
  }
}

Task<> Metrics::run() {
  while (wants(MetricsLevel::summary)) {
    co_await runtime().sleep(settings_.metrics_interval);
    co_await flush();
  }
}

Scope::Scope(Metrics& metrics, std::string operation, Dimensions dimensions)
    : metrics_(&metrics), dimensions_(std::move(dimensions)) {
  dimensions_["Operation"] = std::move(operation);
}

Scope Scope::detailed() const {
  Scope scope = *this;
  scope.level_ = MetricsLevel::detailed;
  return scope;
}

void Scope::record(std::string_view name, double value, std::string_view unit) const {
  if (metrics_->wants(level_)) metrics_->record(dimensions_, std::string(name), value, unit);
}

void Scope::outcome(std::string_view prefix, bool succeeded, Instant started) const {
  if (!metrics_->wants(level_)) return;
  count(std::string(prefix) + "Success", succeeded);
  time(std::string(prefix) + "Time", metrics_->runtime().now() - started);
}

}  // namespace tailrace::cloudwatch
