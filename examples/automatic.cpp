// Returning acknowledges a batch, and checkpoints follow by themselves.
#include <syncstream>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  tailrace::Consumer consumer(options);
  consumer.run([](const tailrace::Batch& batch) {
    std::osyncstream out(std::cout);  // Shards are handled side by side.
    for (const tailrace::Record& record : batch) out << record.data() << '\n';
  });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
