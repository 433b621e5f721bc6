// Settles ever larger simulated fleets, and shows what a cycle costs the leader.

#include <fmt/format.h>

#include "simulation/fleet/fleet.hpp"

namespace {

using namespace tailrace;
using namespace tailrace::simulation;

constexpr size_t shards_per_worker = 20;

void measure(size_t shards) {
  Fleet fleet(1, shards);
  // Idle polling would otherwise be most of the run, and none of it is the leader's work.
  fleet.settings.idle_time = 10s;
  const size_t workers = shards / shards_per_worker;
  for (size_t worker = 0; worker < workers; ++worker) fleet.start(fmt::format("w{}", worker));
  fleet.produce_everywhere();
  fleet.expect_rest_within(10min);
  const Duration settled_after = fleet.cloud.world.now();
  if (fleet.running().size() != workers)
    throw Violation(fmt::format("only {} workers started", fleet.running().size()));

  const std::string leader = fleet.leader();
  double cycles = 0;
  double pages = 0;
  fleet.on_call = [&](const Call& call) {
    if (call.caller != leader || call.operation != "Scan") return;
    ++pages;
    if (!call.request.body.contains("ExclusiveStartKey")) ++cycles;
  };
  const double units_before = fleet.cloud.dynamodb.usage[leader].read_units;
  Duration cpu{};
  fleet.find(leader)->process.measure_cpu(&cpu);
  fleet.expect_steady_for(1min);
  const double units = fleet.cloud.dynamodb.usage[leader].read_units - units_before;
  fmt::println("{:>6} {:>8} {:>12.0f} {:>7} {:>12.1f} {:>17.0f} {:>13.1f}", shards, workers, to_seconds(settled_after),
               fleet.moves, pages / cycles, units / cycles, 1000 * to_seconds(cpu) / cycles);
  std::fflush(stdout);
}

}  // namespace

int main() try {
  fmt::println("shards  workers  settled (s)   moves  pages/cycle  read units/cycle  CPU ms/cycle");
  for (const size_t shards : {1'000UZ, 3'000UZ, 10'000UZ}) measure(shards);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
