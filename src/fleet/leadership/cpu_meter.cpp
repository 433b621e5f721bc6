#include "fleet/leadership/cpu_meter.hpp"

#include <algorithm>
#include <sstream>

#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::fleet {
namespace {

std::vector<std::optional<double>> numbers_in(const std::string& text, size_t count) {
  std::istringstream words(text);
  std::vector<std::optional<double>> numbers;
  for (std::string word; numbers.size() < count && words >> word;) numbers.push_back(parse_number<double>(word));
  numbers.resize(count);
  return numbers;
}

/// The number that is the `index`th word of a file.
std::optional<double> number_in(Runtime& runtime, const std::string& path, size_t index) {
  return numbers_in(runtime.read_file(path).value_or(""), index + 1).back();
}

Task<std::optional<CpuReading>> read_ecs(Runtime& runtime, std::string url) {
  const HttpResponse stats = co_await runtime.fetch({.method = "GET", .url = url + "/stats", .timeout = 1s});
  const HttpResponse task = co_await runtime.fetch({.method = "GET", .url = url + "/task", .timeout = 1s});
  try {
    const JsonDocument stats_body(stats.body);
    const JsonDocument task_body(task.body);
    const Json cpu = stats_body["cpu_stats"];
    const double online = cpu["online_cpus"].number();
    const Json task_limit = task_body["Limits"]["CPU"];
    // Containers divide their task's CPUs in proportion to their own limits.
    double own_units = 0;
    double all_units = 0;
    for (const Json& container : task_body["Containers"].elements()) {
      const double units = container["Limits"]["CPU"] ? container["Limits"]["CPU"].number() : 0;
      all_units += units;
      if (container["DockerId"].text_or("") == stats_body["id"].text_or("?")) own_units = units;
    }
    const double cores = (task_limit && task_limit.number() > 0 ? task_limit.number() : online) *
                         (own_units > 0 ? own_units / all_units : 1);
    co_return CpuReading{cpu["cpu_usage"]["total_usage"].number(), cpu["system_cpu_usage"].number() / online * cores};
  } catch (const Error&) {
    co_return std::nullopt;
  }
}

std::optional<CpuReading> read_cgroup_v2(Runtime& runtime) {
  const auto quota = number_in(runtime, "/sys/fs/cgroup/cpu.max", 0);
  const auto period = number_in(runtime, "/sys/fs/cgroup/cpu.max", 1);
  const auto microseconds = number_in(runtime, "/sys/fs/cgroup/cpu.stat", 1);
  if (!quota || !period || !microseconds) return std::nullopt;
  return CpuReading{*microseconds / 1e6, to_seconds(runtime.now().time_since_epoch()) * *quota / *period};
}

std::optional<CpuReading> read_cgroup_v1(Runtime& runtime) {
  const auto quota = number_in(runtime, "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
  const auto period = number_in(runtime, "/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
  const auto nanoseconds = number_in(runtime, "/sys/fs/cgroup/cpuacct/cpuacct.usage", 0);
  if (quota.value_or(-1) <= 0 || !period || !nanoseconds) return std::nullopt;
  return CpuReading{*nanoseconds / 1e9, to_seconds(runtime.now().time_since_epoch()) * *quota / *period};
}

std::optional<CpuReading> read_machine(Runtime& runtime) {
  // The first line: cpu, user, nice, system, idle, iowait, irq, softirq, steal.
  const auto ticks = numbers_in(runtime.read_file("/proc/stat").value_or(""), 9);
  if (!ticks[5]) return std::nullopt;
  double total = 0;
  for (const auto& count : ticks) total += count.value_or(0);
  return CpuReading{total - ticks[4].value_or(0) - *ticks[5], total};
}

}  // namespace

Task<std::optional<double>> CpuMeter::sample() {
  std::optional<CpuReading> reading;
  if (const auto url = runtime_.environment("ECS_CONTAINER_METADATA_URI_V4")) {
    reading = co_await read_ecs(runtime_, *url);
  } else {
    reading = read_cgroup_v2(runtime_);
    if (!reading) reading = read_cgroup_v1(runtime_);
    if (!reading) reading = read_machine(runtime_);
  }
  const std::optional<CpuReading> before = std::exchange(previous_, reading);
  if (!reading || !before || !(reading->available > before->available)) co_return std::nullopt;
  co_return std::clamp(100 * (reading->used - before->used) / (reading->available - before->available), 0.0, 100.0);
}

}  // namespace tailrace::fleet
