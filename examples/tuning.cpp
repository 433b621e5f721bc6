// The usual settings have types. Any other is given by name.
#include "arguments.hpp"

namespace {

using namespace std::chrono_literals;

void example(tailrace::ConsumerOptions options) {
  options.tuning = {.max_records = 2, .idle_time_between_reads = 200ms, .shutdown_grace = 5s};
  options.settings["handlerStallMillis"] = "10000";
  tailrace::Consumer consumer(options);
  std::cout << "grace " << consumer.setting("shutdownGraceMillis") << '\n';
  consumer.run([](const tailrace::Batch& batch) { std::cout << "a batch of " + std::to_string(batch.size()) + '\n'; });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
