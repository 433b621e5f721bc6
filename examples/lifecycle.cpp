// A processor for each shard, told when its shard begins and how it ends.
#include <syncstream>

#include "arguments.hpp"

namespace {

class Counter final : public tailrace::Processor {
 public:
  void initialize(const tailrace::ShardInfo& shard) override { shard_id_ = shard.shard_id; }
  void process(const tailrace::Batch& batch) override { count_ += batch.size(); }
  void shard_ended(const tailrace::Checkpointer& /*checkpointer*/) override { report("ended"); }
  void shutdown_requested(const tailrace::Checkpointer& /*checkpointer*/) override { report("released"); }
  void lease_lost() override { report("lost"); }

 private:
  void report(std::string_view ending) const {
    std::osyncstream(std::cout) << shard_id_ << ' ' << ending << ' ' << count_ << '\n';
  }

  std::string shard_id_;
  size_t count_ = 0;
};

void example(tailrace::ConsumerOptions options) {
  tailrace::Consumer(options).run([] { return std::make_unique<Counter>(); });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
