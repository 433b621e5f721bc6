// Runs seeds of the simulator, or tells the story of one.

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "simulation/fleet/chaos.hpp"

int main(int argc, char** argv) try {
  using namespace tailrace;
  uint64_t first = 1;
  uint64_t count = 1;
  uint64_t step = 1;
  int seconds = 0;
  bool narrate = false;
  CLI::App app("Runs simulated fleets under faults");
  app.add_option("--first", first, "The first seed");
  app.add_option("--seeds", count, "How many seeds to run");
  app.add_option("--step", step, "From one seed to the next; from seed 3, a step of 3 runs those with an operator");
  app.add_option("--seconds", seconds, "How long the faults of each seed last, in simulated time")->required();
  app.add_flag("--trace", narrate, "Print every event and log line");
  CLI11_PARSE(app, argc, argv);

  const simulation::Trace print = [](const std::string& subject, const std::string& event) {
    fmt::println("{}: {}", subject, event);
  };
  simulation::Verdict total;
  uint64_t failures = 0;
  for (uint64_t seed = first; seed - first < count * step; seed += step) {
    // Shown first, so that even a seed that crashes this program is known.
    fmt::print(stderr, "seed {}\r", seed);
    const simulation::Verdict verdict =
        simulation::run_seed(seed, std::chrono::seconds(seconds), narrate ? print : nullptr);
    total.simulated += verdict.simulated;
    total.faults += verdict.faults;
    total.records += verdict.records;
    total.duplicates += verdict.duplicates;
    total.orders.skips += verdict.orders.skips;
    total.orders.pauses += verdict.orders.pauses;
    total.orders.resets += verdict.orders.resets;
    if (verdict.failure.empty()) continue;
    ++failures;
    fmt::println("seed {} failed {}\n  replay it with: make replay SEED={} FAULT_SECONDS={}", seed, verdict.failure,
                 seed, seconds);
    std::fflush(stdout);
  }
  fmt::println("{} of {} seeds passed: {:.1f} simulated hours, {} faults, {} records, {} repeats", count - failures,
               count, to_seconds(total.simulated) / 3600, total.faults, total.records, total.duplicates);
  fmt::println("Operators made {} skips, {} pauses and {} resets", total.orders.skips, total.orders.pauses,
               total.orders.resets);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
