#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "base/runtime/event_loop.hpp"
#include "consumer/delivery/pooled_handler.hpp"
#include "consumer/testing/tenure_in_memory.hpp"
#include "tailrace/error.hpp"
#include "tailrace/testing.hpp"

namespace tailrace {
namespace {

using testing::ElementsAre;
using testing::Property;
using testing::Throws;

auto fails_with(Errc code) { return Throws<Error>(Property(&Error::code, code)); }

struct Diary final : Processor {
  void initialize(const ShardInfo& shard) override { calls.push_back("from " + shard.checkpoint.sequence_number()); }
  void process(const Batch& batch) override {
    for (const Record& record : batch)
      calls.push_back(std::string(record.sequence_number()) + "=" + std::string(record.data()));
    kept = batch.checkpointer();
    if (batch.front().data() == "bad") throw std::runtime_error("bad");
  }
  void shard_ended(const Checkpointer& /*checkpointer*/) override { calls.emplace_back("ended"); }
  void shutdown_requested(const Checkpointer& checkpointer) override { checkpointer.checkpoint(); }
  void lease_lost() override { calls.emplace_back("lost"); }

  std::vector<std::string> calls;
  std::optional<Checkpointer> kept;
};

TEST(TestShard, AcknowledgesWhatReturnsAndNotWhatThrows) {
  Diary diary;
  TestShard shard(diary);
  EXPECT_EQ(shard.deliver({{"a"}, {"b"}}), Position("2"));
  EXPECT_THROW(shard.deliver({{"bad"}}), std::runtime_error);
  EXPECT_EQ(shard.checkpoint(), Position("2"));
  shard.deliver({{"c"}});
  shard.end_shard();
  EXPECT_EQ(shard.checkpoint(), Position::shard_end());
  EXPECT_THAT(diary.calls, ElementsAre("from TRIM_HORIZON", "1=a", "2=b", "3=bad", "3=c", "ended"));
  EXPECT_THAT([&] { shard.deliver({{"d"}}); }, fails_with(Errc::invalid_argument));
}

TEST(TestShard, CheckpointsOnlyTheAcknowledgedPrefix) {
  std::vector<Ack> acks;
  TestShard shard([&](const Batch& batch) { acks.push_back(batch.defer()); });
  shard.deliver({{"a"}});
  shard.deliver({{"b"}});
  shard.end_shard();
  std::jthread([&] { acks[1].acknowledge(); }).join();
  EXPECT_EQ(shard.checkpoint(), Position::trim_horizon());
  acks[0].acknowledge();
  EXPECT_EQ(shard.checkpoint(), Position::shard_end());
}

TEST(TestShard, HandsExplicitAndPreparedCheckpointsToTheNextHolder) {
  Diary first;
  TestShard shard(first, {.explicit_checkpoints = true});
  const Position end = shard.deliver({{"a"}, {"b"}});
  EXPECT_EQ(shard.checkpoint(), Position::trim_horizon());
  EXPECT_THAT([&] { first.kept->checkpoint(Position("3")); }, fails_with(Errc::invalid_argument));
  first.kept->prepare({end, "transaction"});
  EXPECT_EQ(shard.prepared(), (PreparedCheckpoint{end, "transaction"}));
  shard.request_shutdown();
  EXPECT_EQ(shard.prepared(), std::nullopt);

  Diary second;
  TestShard(second, {.shard = {.stream = "s", .shard_id = "shardId-0", .checkpoint = shard.checkpoint()}})
      .deliver({{"c"}});
  EXPECT_THAT(second.calls, ElementsAre("from 2", "3=c"));
}

TEST(Checkpointer, ThatIsKeptCoversNoLaterBatch) {
  std::vector<Checkpointer> kept;
  TestShard shard([&](const Batch& batch) { kept.push_back(batch.checkpointer()); }, {.explicit_checkpoints = true});
  const Position first = shard.deliver({{"a"}});
  shard.deliver({});
  const Position last = shard.deliver({{"b"}});
  kept[0].checkpoint();
  kept[1].checkpoint();
  EXPECT_EQ(shard.checkpoint(), first);
  EXPECT_THAT([&] { shard.end_shard(); }, fails_with(Errc::invalid_argument));
  EXPECT_EQ(shard.checkpoint(), first);
  kept[2].checkpoint();
  EXPECT_EQ(shard.checkpoint(), last);
  shard.end_shard();
  EXPECT_EQ(shard.checkpoint(), Position::shard_end());
}

TEST(Checkpointer, ThrowsUnlessItCoversItsBatch) {
  std::vector<Ack> acks;
  std::vector<Checkpointer> kept;
  TestShard shard(
      [&](const Batch& batch) {
        acks.push_back(batch.defer());
        kept.push_back(batch.checkpointer());
      },
      {.explicit_checkpoints = true});
  shard.deliver({{"a"}});
  const Position last = shard.deliver({{"b"}});
  EXPECT_THAT([&] { kept[1].checkpoint(); }, fails_with(Errc::invalid_argument));
  acks[1].acknowledge();
  EXPECT_THAT([&] { kept[1].checkpoint(); }, fails_with(Errc::invalid_argument));
  EXPECT_EQ(shard.checkpoint(), Position::trim_horizon());
  acks[0].acknowledge();
  kept[1].checkpoint();
  EXPECT_EQ(shard.checkpoint(), last);
}

TEST(Checkpointer, OfABatchThatFailedDoesNotPretendToCoverIt) {
  Diary diary;
  TestShard shard(diary);
  EXPECT_THROW(shard.deliver({{"bad"}}), std::runtime_error);
  EXPECT_THAT([&] { diary.kept->checkpoint(); }, fails_with(Errc::invalid_argument));
}

TEST(Checkpointer, OfAnEndingStoresWhatIsAcknowledgedAndThrowsForTheRest) {
  struct Deferring final : Processor {
    void process(const Batch& batch) override { acks.push_back(batch.defer()); }
    void shutdown_requested(const Checkpointer& checkpointer) override { checkpointer.checkpoint(); }
    std::vector<Ack> acks;
  } processor;
  TestShard shard(processor, {.explicit_checkpoints = true});
  const Position first = shard.deliver({{"a"}});
  shard.deliver({{"b"}});
  processor.acks[0].acknowledge();
  EXPECT_THAT([&] { shard.request_shutdown(); }, fails_with(Errc::invalid_argument));
  EXPECT_EQ(shard.checkpoint(), first);
}

TEST(PooledHandler, DestroysItsProcessorOffTheControlThread) {
  struct Witness final : Processor {
    explicit Witness(std::promise<std::thread::id>& told) : thread(told) {}
    ~Witness() override { thread.set_value(std::this_thread::get_id()); }
    void process(const Batch& /*batch*/) override {}
    std::promise<std::thread::id>& thread;
  };
  std::promise<std::thread::id> thread;
  EventLoop loop({.handler_threads = 1});
  TenureInMemory tenure(loop, TestShardOptions().shard);
  consumer::Progress progress(loop, tenure, CheckpointMode::automatic, "stream");
  const auto factory = std::make_shared<const ProcessorFactory>([&] { return std::make_unique<Witness>(thread); });
  loop.run(consumer::PooledHandler(loop, progress, factory).initialize());
  EXPECT_NE(thread.get_future().get(), std::this_thread::get_id());
}

TEST(TestShard, RefusesCheckpointsOnceTheLeaseIsLost) {
  Diary diary;
  TestShard shard(diary);
  shard.deliver({{"a"}});
  shard.lose_lease();
  EXPECT_EQ(diary.calls.back(), "lost");
  EXPECT_THAT([&] { diary.kept->checkpoint(); }, fails_with(Errc::lease_lost));
}

}  // namespace
}  // namespace tailrace
