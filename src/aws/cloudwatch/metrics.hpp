// aws/cloudwatch publishes a worker's metrics, so that the dashboards and alarms of a Java fleet go on working.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "base/logger.hpp"
#include "base/settings/settings.hpp"

namespace tailrace::cloudwatch {

using Dimensions = std::map<std::string_view, std::string>;

/// Gathers samples into statistic sets, and publishes them to CloudWatch under the names that Java KCL uses.
/// Recording never waits, and what cannot be published is dropped.
class Metrics {
 public:
  /// An empty `name_space` turns it off, as does `metricsLevel` NONE.
  Metrics(Runtime& runtime, const aws::Access& access, std::string name_space, const Settings& settings,
          const Logger& log);

  bool wants(MetricsLevel level) const { return level <= level_; }
  void record(const Dimensions& dimensions, std::string name, double value, std::string_view unit);

  /// Publishes at intervals. It returns only if metrics are off.
  Task<> run();
  Task<> flush();

  Runtime& runtime() const { return client_.runtime(); }

 private:
  struct Series {
    std::string name;
    std::string_view unit;
    Dimensions dimensions;

    auto operator<=>(const Series&) const = default;
  };
  struct Statistics {
    double count = 0;
    double sum = 0;
    double minimum = 0;
    double maximum = 0;
  };

  /// Removes from `gathered` as many series as one request takes, and returns its body.
  std::string take_request(std::map<Series, Statistics>& gathered) const;

  aws::Client client_;
  std::string name_space_;
  MetricsLevel level_;
  const Settings& settings_;
  const Logger& log_;
  std::vector<std::string> enabled_dimensions_;
  std::map<Series, Statistics> gathered_;
  bool failing_ = false;
};

/// Records the metrics of one `Operation`, at one level of detail.
class Scope {
 public:
  Scope(Metrics& metrics, std::string operation, Dimensions dimensions = {});

  /// The same, for what only the DETAILED level publishes.
  Scope detailed() const;

  void count(std::string_view name, auto value) const { record(name, static_cast<double>(value), "Count"); }
  void time(std::string_view name, Duration duration) const {
    record(name, to_seconds(duration) * 1000, "Milliseconds");
  }
  void record(std::string_view name, double value, std::string_view unit) const;

  /// Records `<prefix>Success` and `<prefix>Time`.
  void outcome(std::string_view prefix, bool succeeded, Instant started) const;
  /// Runs the task and records its outcome. The scope must outlive the result.
  template <class T>
  Task<T> measure(std::string_view prefix, Task<T> task) const {
    const Instant started = metrics_->runtime().now();
    Result<T> result = co_await attempt(std::move(task));
    outcome(prefix, result.has_value(), started);
    if (!result) throw result.error();
    if constexpr (!std::is_void_v<T>) co_return std::move(*result);
  }

 private:
  Metrics* metrics_;
  Dimensions dimensions_;
  MetricsLevel level_ = MetricsLevel::summary;
};

}  // namespace tailrace::cloudwatch
