#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A worker whose handlers throw at the record `bad`, and keep the Ack of the record `deferred` the first time.
struct UnfinishedWork : testing::Test {
  struct Handler final : ShardHandler {
    Handler(UnfinishedWork& fixture, Progress& shard)
        : test(fixture), progress(shard), number(shard.shard().shard_id.ends_with('0') ? ++fixture.handlers : 0) {}

    Task<> process(Batch batch) override {
      if (test.report) detail::Delivery::of(batch).report->add(*test.report);
      for (const Record& record : batch) {
        if (record.data() == "bad") throw Error(Errc::handler_failed, "it is bad");
      }
      for (const Record& record : batch) note(record.data());
      if (batch.back().data() == "deferred" && !test.ack) test.ack = batch.defer();
      if (test.checkpoints) co_await progress.checkpoint(batch.back().position(), progress.newest_batch());
    }
    Task<> shard_ended() override {
      note("ended");
      if (test.ack && !test.drops_ack_later) *test.ack = {};
      if (std::exchange(test.end_throws, false)) throw Error(Errc::handler_failed, "the flush failed");
      co_return;
    }
    Task<> shutdown_requested() override { co_return note("shutdown"); }

    void note(std::string_view call) const {
      if (number > 0) test.calls.push_back(fmt::format("{} {}", number, call));
    }

    UnfinishedWork& test;
    Progress& progress;
    /// Counts the handlers of the first shard, and is 0 for any other.
    int number;
  };

  UnfinishedWork() {
    config.stream = "orders";
    config.settings.handler_backoff = 1ms;
  }
  ~UnfinishedWork() override { process.crash(); }

  void set_bad_records_aside(FailureAction action = FailureAction::skip) {
    config.settings.max_handler_attempts = 1;
    config.settings.on_handler_failure = action;
    config.dead_letter = [](const ShardInfo&, const Record&, const std::string&) {};
  }
  void put(const char* data, int count = 1, size_t shard = 0) {
    for (int i = 0; i < count; ++i) stream.put(stream.shards[shard], "key", data, cloud.world.wall_time());
  }
  /// Runs the worker, and throws what it does.
  void run_for(Duration time = 20s) {
    if (!worker) {
      worker.emplace(process, config, [this](Progress& shard) { return std::make_unique<Handler>(*this, shard); });
      process.spawn(worker->run());
    }
    cloud.world.run_for(time);
  }
  void expect_wrong_set_up() {
    EXPECT_THAT([&] { run_for(1min); },
                ThrowsMessage<Error>(
                    testing::AllOf(HasSubstr("nearly every record of stream 'orders' fails"), HasSubstr("it is bad"))));
  }
  std::string checkpoint() const {
    return std::string(cloud.dynamodb.find("billing", "shardId-000000000000")->text_of("checkpoint"));
  }
  uint64_t skipped() const { return config.published->counters.read().records_skipped; }

  simulation::Cloud cloud;
  simulation::Stream& stream = cloud.kinesis.create_stream("orders", 2);
  simulation::Process process = cloud.process("one");
  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  std::optional<Worker> worker;

  int handlers = 0;
  std::vector<std::string> calls;
  std::optional<Ack> ack;
  /// What a sink reports of each batch.
  std::optional<BatchReport> report;
  bool drops_ack_later = false;
  bool end_throws = false;
  bool checkpoints = false;
};

struct AckDroppedAtShardEnd : UnfinishedWork {
  void reach_the_end() {
    put("a");
    run_for();
    put("deferred");
    run_for();
    stream.split(0, cloud.world.wall_time());
    run_for();
  }
};

TEST_F(AckDroppedAtShardEnd, ANewHandlerReadsTheBatchAgain) {
  reach_the_end();
  EXPECT_THAT(calls, ElementsAre("1 a", "1 deferred", "1 ended", "2 deferred", "2 ended"));
  EXPECT_EQ(checkpoint(), "SHARD_END");
}

TEST_F(AckDroppedAtShardEnd, SoItDoesIfTheEndingThrew) {
  end_throws = true;
  reach_the_end();
  EXPECT_THAT(calls, ElementsAre("1 a", "1 deferred", "1 ended", "2 deferred", "2 ended"));
}

TEST_F(AckDroppedAtShardEnd, NoSecondEndingFollowsDuringAStop) {
  drops_ack_later = true;
  reach_the_end();
  worker->request_stop();
  run_for(1s);
  *ack = {};
  run_for();
  EXPECT_THAT(calls, ElementsAre("1 a", "1 deferred", "1 ended"));
  EXPECT_NE(checkpoint(), "SHARD_END");
}

TEST_F(UnfinishedWork, SkippingEndsTheRunWhenEveryRecordFails) {
  set_bad_records_aside();
  put("bad", 5000);
  expect_wrong_set_up();
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
  EXPECT_THAT(skipped(), testing::AllOf(testing::Ge(10), testing::Le(100)));
}

TEST_F(UnfinishedWork, SoDoDeadLettersThoughAFewRecordsSucceed) {
  set_bad_records_aside(FailureAction::dead_letter);
  for (int round = 0; round < 4; ++round) {
    put("bad", 20);
    put("good");
  }
  expect_wrong_set_up();
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
}

TEST_F(UnfinishedWork, ARunWithASetEndFailsForAShortStreamToo) {
  set_bad_records_aside();
  config.settings.stop_when_caught_up = true;
  put("bad", 2);
  expect_wrong_set_up();
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
}

TEST_F(UnfinishedWork, AShardOfNothingButFailuresIsNotFinished) {
  set_bad_records_aside();
  put("bad", 2);
  stream.split(0, cloud.world.wall_time());
  expect_wrong_set_up();
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
}

TEST_F(UnfinishedWork, AFewFailuresAreCheckpointedOnceAnyShardShowsThatTheSetUpWorks) {
  set_bad_records_aside();
  put("bad", 9);
  run_for(1min);
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
  put("good", 1, 1);
  run_for();
  EXPECT_NE(checkpoint(), "TRIM_HORIZON");
  EXPECT_EQ(skipped(), 9);
}

TEST_F(UnfinishedWork, AStopLeavesFailuresThatAreInDoubtToBeReadAgain) {
  set_bad_records_aside();
  put("bad");
  run_for();
  worker->request_stop();
  run_for();
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("will be read again")));
}

TEST_F(UnfinishedWork, AHealthyStreamOutlastsABurstButNotAFaultThatStays) {
  set_bad_records_aside();
  put("good", 200);
  put("bad", 500);
  put("good", 200);
  put("bad", 20);
  run_for();
  EXPECT_EQ(skipped(), 520);
  const std::string before = checkpoint();
  put("bad", 2000);
  expect_wrong_set_up();
  EXPECT_EQ(checkpoint(), before);
  EXPECT_NE(before, "TRIM_HORIZON");
}

TEST_F(UnfinishedWork, ARunWithASetEndPassesABurstAtTheTipOfAHealthyStream) {
  set_bad_records_aside();
  config.settings.stop_when_caught_up = true;
  put("good", 50);
  put("bad", 50);
  run_for();
  EXPECT_EQ(skipped(), 50);
  worker.reset();
  run_for();
  EXPECT_EQ(skipped(), 50);
}

TEST_F(UnfinishedWork, ASinkThatFindsItsSetUpWrongEndsTheRunWhateverIsToBeSkipped) {
  set_bad_records_aside();
  report = {.failure = Error(Errc::invalid_argument, "no such column"), .cause = BatchReport::Cause::set_up};
  put("bad");
  EXPECT_THAT([&] { run_for(); }, ThrowsMessage<Error>(HasSubstr("no such column")));
  EXPECT_EQ(skipped(), 0);
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
}

TEST_F(UnfinishedWork, AnExplicitCheckpointAfterAFirstFailureIsNotRefused) {
  set_bad_records_aside();
  config.settings.checkpoint_mode = CheckpointMode::on_request;
  checkpoints = true;
  put("bad");
  put("good");
  run_for();
  EXPECT_EQ(skipped(), 1);
  EXPECT_NE(checkpoint(), "TRIM_HORIZON");
}

}  // namespace
}  // namespace tailrace::consumer
