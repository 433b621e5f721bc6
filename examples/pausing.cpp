// A handler pauses its shard when its destination is full. Another thread watches the snapshot, and resumes it.
#include <atomic>
#include <future>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  std::atomic<int> queued = 0;
  options.settings["maxRecords"] = "1";
  options.metrics = [&] {
    return std::vector<tailrace::Metric>{
        {.name = "queued_batches", .help = "Batches that wait for the destination.", .value = 1.0 * queued}};
  };
  tailrace::Consumer consumer(options);

  std::future<void> running = std::async(std::launch::async, [&] {
    consumer.run([&](const tailrace::Batch& batch) {
      if (++queued == 2) consumer.pause(batch.shard().stream, batch.shard().shard_id);
    });
  });
  while (running.wait_for(std::chrono::milliseconds(1500)) == std::future_status::timeout) {
    const tailrace::Snapshot snapshot = consumer.snapshot();
    for (const tailrace::ShardSnapshot& shard : snapshot.shards) {
      if (shard.state != tailrace::ShardSnapshot::State::paused) continue;
      std::cout << shard.shard_id << " is paused after " << shard.records_delivered << " records\n";
      queued = 0;
      consumer.resume(shard.stream, shard.shard_id);
    }
  }
  running.get();
  std::cout << tailrace::to_prometheus(consumer.snapshot());
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
