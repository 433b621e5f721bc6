// Notes each transaction in the lease before committing it, so that the next holder can ask whether it went through.
#include <syncstream>

#include "arguments.hpp"

namespace {

class Committer final : public tailrace::Processor {
 public:
  void initialize(const tailrace::ShardInfo& shard) override {
    // A real one would look the transaction up, and pass over the records up to `position` if it was committed.
    if (shard.prepared) std::osyncstream(std::cout) << "in doubt: " << shard.prepared->state << '\n';
  }

  void process(const tailrace::Batch& batch) override {
    const std::string transaction = "tx-" + std::string(batch.back().sequence_number());
    batch.checkpointer().prepare({.position = batch.back().position(), .state = transaction});
    std::osyncstream(std::cout) << "committed " << batch.size() << " in " << transaction << '\n' << std::flush;
    batch.checkpointer().checkpoint();
  }
};

void example(tailrace::ConsumerOptions options) {
  options.settings["checkpointMode"] = "explicit";
  tailrace::Consumer(options).run([] { return std::make_unique<Committer>(); });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
