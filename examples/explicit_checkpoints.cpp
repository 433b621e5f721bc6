// Checkpoints only at the records that complete a unit of work, so a restart never begins inside one.
#include <syncstream>

#include "arguments.hpp"

namespace {

class UnitsOfWork final : public tailrace::Processor {
 public:
  void process(const tailrace::Batch& batch) override {
    for (const tailrace::Record& record : batch) {
      std::osyncstream(std::cout) << record.data() << '\n' << std::flush;
      if (record.data() == "commit") batch.checkpointer().checkpoint(record.position());
    }
  }

  // The shard's children begin only once a checkpoint covers its last record.
  void shard_ended(const tailrace::Checkpointer& checkpointer) override { checkpointer.checkpoint(); }
};

void example(tailrace::ConsumerOptions options) {
  options.settings["checkpointMode"] = "explicit";
  tailrace::Consumer(options).run([] { return std::make_unique<UnitsOfWork>(); });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
