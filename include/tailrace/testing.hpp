#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/processor.hpp"

// For testing your own handler with no server.
namespace tailrace {

struct TestRecord {
  std::string data;
  std::string partition_key = "key";
  Timestamp arrival_time{};
};

struct TestShardOptions {
  /// To test a restart, give it the `checkpoint()` and `prepared()` of an earlier TestShard.
  ShardInfo shard{.stream = "stream", .shard_id = "shardId-000000000000"};
  /// As `checkpointMode=explicit`.
  bool explicit_checkpoints = false;
};

/// One shard in memory, under a real worker's rules for acknowledgements and checkpoints. It calls the handler on the
/// calling thread, and lets what that throws through. Acks and Checkpointers work from any thread.
///
///     TestShard shard(handler);
///     const Position last = shard.deliver({{"one"}, {"two"}});
///     assert(shard.checkpoint() == last);
class TestShard {
 public:
  /// Calls `initialize`. The processor must outlive this.
  explicit TestShard(Processor& processor, const TestShardOptions& options = {});
  explicit TestShard(BatchHandler handler, const TestShardOptions& options = {});
  TestShard(TestShard&&) noexcept;
  TestShard& operator=(TestShard&&) noexcept;
  ~TestShard();

  /// Delivers one batch, and returns the position of its end. Sequence numbers count up from the shard's checkpoint,
  /// which must have at most 18 digits. If the handler throws, the next batch takes the same numbers, as a retry does.
  Position deliver(std::vector<TestRecord> records);

  /// The three endings. No batch can follow one: `deliver` throws `Errc::invalid_argument`. So does `end_shard` where a
  /// worker would call `shard_ended` again for want of an explicit checkpoint.
  void end_shard();
  void request_shutdown();
  void lose_lease();

  /// Where the next holder would begin, if this worker stopped cleanly now.
  Position checkpoint() const;
  std::optional<PreparedCheckpoint> prepared() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
