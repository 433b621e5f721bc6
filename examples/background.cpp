// Consumes in the background while this thread does other work, and stops within a bound.
#include <atomic>
#include <memory>
#include <stop_token>

#include "arguments.hpp"

namespace {

using namespace std::chrono_literals;

void example(tailrace::ConsumerOptions options) {
  options.settings.erase("stopWhenCaughtUp");
  tailrace::Consumer consumer(options);
  std::stop_source stop;

  // The handler owns what it uses, because one that is stuck can outlive the consumer.
  const auto count = std::make_shared<std::atomic<size_t>>(0);
  consumer.start([count](const tailrace::Batch& batch) { *count += batch.size(); }, stop.get_token());
  while (!consumer.wait_for(100ms)) {
    if (*count >= 3) stop.request_stop();
  }
  std::cout << "counted " << *count << '\n';
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
