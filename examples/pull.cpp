// Takes batches on this thread, with no handler.
#include <optional>

#include "arguments.hpp"

namespace {

using namespace std::chrono_literals;

void example(tailrace::ConsumerOptions options) {
  tailrace::Consumer consumer(options);
  tailrace::BatchReader batches = consumer.pull();
  while (!batches.ended()) {
    std::optional<tailrace::PulledBatch> batch = batches.next(1s);
    if (!batch) continue;
    for (const tailrace::Record& record : *batch) std::cout << record.data() << '\n';
    std::cout.flush();
    batch->acknowledge();
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
