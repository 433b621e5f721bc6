#include "fleet/leadership/cpu_meter.hpp"

#include <gtest/gtest.h>

#include "simulation/cloud.hpp"

namespace tailrace::fleet {
namespace {

class Cpu : public testing::Test {
 protected:
  /// The percentage over ten seconds in which `file` changes to `content`.
  std::optional<double> after_changing(const std::string& file, const std::string& content) {
    EXPECT_EQ(process.run(meter.sample()), std::nullopt);
    cloud.world.run_for(10s);
    process.files[file] = content;
    return process.run(meter.sample());
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  CpuMeter meter{process};
};

TEST_F(Cpu, OfTheMachineWithoutAQuota) {
  process.files = {{"/proc/stat", "cpu  10 0 10 70 10 0 0 0 0 0\ncpu0 1"},
                   {"/sys/fs/cgroup/cpu.max", "max 100000"},
                   {"/sys/fs/cgroup/cpu.stat", "usage_usec 0"}};
  EXPECT_EQ(after_changing("/proc/stat", "cpu  30 0 15 140 15 0 0 0 9 0\n"), 25);
}

TEST_F(Cpu, OfACgroupV2Quota) {
  process.files = {{"/sys/fs/cgroup/cpu.max", "50000 100000\n"},
                   {"/sys/fs/cgroup/cpu.stat", "usage_usec 0\nuser_usec 0"}};
  EXPECT_NEAR(after_changing("/sys/fs/cgroup/cpu.stat", "usage_usec 4000000\n").value(), 80, 0.01);
}

TEST_F(Cpu, OfACgroupV1Quota) {
  process.files = {{"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000"},
                   {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"},
                   {"/sys/fs/cgroup/cpuacct/cpuacct.usage", "0"}};
  EXPECT_NEAR(after_changing("/sys/fs/cgroup/cpuacct/cpuacct.usage", "5000000000").value(), 25, 0.01);
}

TEST_F(Cpu, OfAContainersPartOfItsEcsTask) {
  process.variables["ECS_CONTAINER_METADATA_URI_V4"] = "http://ecs.invalid/v4";
  process.files["stats"] =
      R"({"id":"me","cpu_stats":{"online_cpus":4,"system_cpu_usage":0,"cpu_usage":{"total_usage":0}}})";
  process.files["task"] =
      R"({"Limits":{"CPU":2},"Containers":[{"DockerId":"me","Limits":{"CPU":256}},{"DockerId":"other","Limits":{"CPU":768}}]})";
  cloud.network.other_hosts = [&](const HttpRequest& request) {
    return HttpResponse{.status = 200, .body = process.files.at(request.url.substr(request.url.rfind('/') + 1))};
  };
  EXPECT_EQ(after_changing(
                "stats",
                R"({"id":"me","cpu_stats":{"online_cpus":4,"system_cpu_usage":400,"cpu_usage":{"total_usage":20}}})"),
            40);
}

TEST_F(Cpu, IsUnknownWithoutASource) { EXPECT_EQ(after_changing("/proc/stat", "nonsense"), std::nullopt); }

}  // namespace
}  // namespace tailrace::fleet
