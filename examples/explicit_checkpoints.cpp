// Checkpoints only at the records that complete a unit of work, so a restart never begins inside one.
#include <syncstream>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  options.settings["checkpointMode"] = "explicit";
  tailrace::Consumer(options).run([](const tailrace::Batch& batch) {
    for (const tailrace::Record& record : batch) {
      std::osyncstream(std::cout) << record.data() << '\n' << std::flush;
      if (record.data() == "commit") batch.checkpointer().checkpoint(record.position());
    }
  });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
