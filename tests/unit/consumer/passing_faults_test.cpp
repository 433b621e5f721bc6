#include "unit/consumer/one_stream.hpp"

namespace tailrace::consumer {
namespace {

using simulation::Call;
using simulation::Fault;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class PassingFaults : public OneStream {
 protected:
  ~PassingFaults() override { process.crash(); }

  /// Starts a worker whose end is kept in `outcome`.
  void launch() {
    config.worker_id = "one";
    worker.emplace(process, config,
                   [this](Progress&) { return std::make_unique<CollectingWorker::Handler>(delivered); });
    process.spawn(run());
  }
  /// `matching` is a service or an operation. Empty matches every call.
  void inject(Fault fault, std::string matching, Duration length) {
    cloud.network.choose_fault = [=, this, until = cloud.world.now() + length](const Call& call) {
      const bool matches = matching.empty() || call.service == matching || call.operation == matching;
      return matches && cloud.world.now() < until ? fault : Fault::none;
    };
  }
  std::string why_not_ready() const { return config.published->read(process.now()).why_not_ready; }
  uint64_t leases_lost() const { return config.published->read(process.now()).fleet->leases_lost; }
  void use_credentials(const aws::CredentialSource& source) {
    config.source_access.credentials = config.dynamodb.credentials = source;
  }

  simulation::Process process = cloud.process("one");
  std::optional<Worker> worker;
  std::optional<Result<>> outcome;

 private:
  Task<> run() { outcome = co_await attempt(worker->run()); }
};

TEST_P(PassingFaults, AtStartUpAreWaitedOut) {
  put("record");
  for (const Fault fault : {Fault::throttled, Fault::server_error}) {
    for (const char* matching : {"Kinesis", "DynamoDB", "CreateTable", "Scan", "PutItem"}) {
      SCOPED_TRACE(matching);
      config.application = fmt::format("app-{}-{}", matching, std::to_underlying(fault));
      log.clear();
      delivered.clear();
      inject(fault, matching, 2min);
      start();
      wait(2min + 40s);
      EXPECT_THAT(log, Contains(testing::ContainsRegex("waiting to start \\(.* of at most 300 s\\)")));
      EXPECT_THAT(delivered["key"], ElementsAre("record"));
      workers.clear();
    }
  }
}

TEST_P(PassingFaults, ThatOutlastTheStartUpLimitEndTheWorker) {
  inject(Fault::throttled, "DynamoDB", 1h);
  launch();
  wait(295s);
  EXPECT_FALSE(outcome);
  wait(15s);
  EXPECT_THAT(outcome.value().error().what(),
              testing::AllOf(HasSubstr("could not start in 30"), HasSubstr("DynamoDB")));
}

TEST_P(PassingFaults, AStreamThatIsBeingCreatedIsWaitedFor) {
  stream.active_at = cloud.world.now() + 40s;
  launch();
  wait(30s);
  EXPECT_THAT(log, Contains(HasSubstr("stream 'orders' is still being created")));
  EXPECT_EQ(cloud.network.sent("CreateTable"), 0);
  wait(10s);
  put("record");
  wait(30s);
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
}

TEST_P(PassingFaults, AServiceThatHasNeverAnsweredIsTakenForAMistake) {
  inject(Fault::forbidden_page, "DynamoDB", 1h);
  launch();
  wait(2s);
  EXPECT_THAT(outcome.value().error().what(), HasSubstr("check the endpoint and any proxy"));
}

TEST_P(PassingFaults, DenialsOfWhatWorkedBeforeAreOutlasted) {
  launch();
  std::vector<std::string> expected;
  for (const Fault fault : {Fault::denied, Fault::forbidden_page, Fault::error_page}) {
    for (const char* matching : {"", "Kinesis", "DynamoDB"}) {
      SCOPED_TRACE(fmt::format("fault {} on '{}'", std::to_underlying(fault), matching));
      wait(1min);
      log.clear();
      inject(fault, matching, 4min);
      cloud.kinesis.deregister_consumers();  // A subscription that is open would not notice.
      wait(3min);
      EXPECT_THAT(why_not_ready(), Not(IsEmpty()));
      EXPECT_THAT(log, Contains(HasSubstr(fault == Fault::denied ? "access was allowed before" : "any proxy")));
      put(expected.emplace_back(fmt::to_string(expected.size())));
      wait(2min);
      ASSERT_FALSE(outcome) << outcome->error().what();
      EXPECT_THAT(why_not_ready(), IsEmpty());
      EXPECT_EQ(delivered["key"], expected);
    }
  }
}

TEST_P(PassingFaults, ADenialFailsReadinessAtOnceAndEndsTheWorkerAfterTheGrace) {
  launch();
  wait(1min);
  inject(Fault::denied, "UpdateItem", 1h);
  wait(6s);
  EXPECT_EQ(why_not_ready(), "UpdateItem on table 'billing' is being denied");
  wait(4min + 45s);
  EXPECT_FALSE(outcome);
  wait(1min);
  EXPECT_EQ(outcome.value().error().code(), Errc::access_denied);
  EXPECT_THAT(outcome->error().what(), HasSubstr("allow dynamodb:UpdateItem"));
}

TEST_P(PassingFaults, TheReadAloneIsDeniedSoonAfterTheStart) {
  launch();
  wait(1min);
  worker->set_pauses({.everything = true});  // Drops the subscription before it has run its course.
  inject(Fault::denied, GetParam() == RetrievalMode::polling ? "GetRecords" : "SubscribeToShard", 1min);
  wait(1s);
  worker->set_pauses({});
  put("record");
  wait(2min);
  EXPECT_THAT(log, Contains(HasSubstr("access was allowed before")));
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
}

TEST_P(PassingFaults, ADeniedDescriptionHoldsUpNoReading) {
  launch();
  wait(1min);
  inject(Fault::denied, "DescribeStreamSummary", 1h);
  worker->set_pauses({.everything = true});
  wait(1s);
  worker->set_pauses({});
  put("record");
  wait(15s);
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
}

TEST_P(PassingFaults, OneDeniedReplyEndsNoWorkerWhicheverCallItMeets) {
  std::set<std::string> denied;
  cloud.network.choose_fault = [&](const Call& call) {
    return denied.emplace(call.operation).second ? Fault::denied : Fault::none;
  };
  put("record");
  launch();
  wait(2min);
  EXPECT_FALSE(outcome);
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
  EXPECT_GE(denied.size(), 10);
}

TEST_P(PassingFaults, ACallThatHasNeverWorkedEndsTheWorkerPromptly) {
  inject(Fault::denied, GetParam() == RetrievalMode::polling ? "GetRecords" : "SubscribeToShard", 1h);
  launch();
  wait(15s);
  EXPECT_EQ(outcome.value().error().code(), Errc::access_denied);
}

TEST_P(PassingFaults, ASlowCredentialSourceCostsNoLease) {
  int issued = 0;
  use_credentials([&] { return aws::Credentials{fmt::to_string(++issued), "", "", cloud.world.wall_time() + 15min}; });
  launch();
  wait(1min);
  process.blocking_io_time = 40s;
  wait(1h);
  EXPECT_EQ(leases_lost(), 0);
  EXPECT_GE(issued, 14);
}

TEST_P(PassingFaults, RotatedKeysAreTakenUpInSecondsEvenIfTheyComeLate) {
  std::string key = "old";
  use_credentials([&] { return aws::Credentials{key}; });
  launch();
  wait(1min);
  cloud.network.expired_keys.insert("old");
  wait(3s);
  key = "new";
  put("record");
  wait(10s);
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
  wait(20s);
  EXPECT_THAT(why_not_ready(), IsEmpty());
}

TEST_P(PassingFaults, AStartInTheFutureIsRefusedBeforeAnythingIsWritten) {
  process.clock_skew = 48h;  // Kinesis's clock decides.
  config.start = Start::at(cloud.world.wall_time() + 24h);
  launch();
  wait(1s);
  EXPECT_EQ(outcome.value().error().code(), Errc::invalid_argument);
  EXPECT_THAT(outcome->error().what(), HasSubstr("2027-01-16T08:00:00.000Z, which is in the future"));
  EXPECT_EQ(cloud.network.sent("CreateTable"), 0);
}

TEST_P(PassingFaults, AStartByAClockThatIsALittleAheadIsAccepted) {
  config.start = Start::at(cloud.world.wall_time() + 5s);
  launch();
  wait(6s);
  put("record");
  wait(15s);
  EXPECT_THAT(delivered["key"], ElementsAre("record"));
}

TEST_P(PassingFaults, AStartInTheFutureThatIsAlreadyStoredNamesTheCommandThatMendsIt) {
  config.start = Start::at(cloud.world.wall_time());
  start();
  wait(10s);
  workers.clear();
  cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"shardId-000000000000"}},
      "UpdateExpression":"SET tailraceStartAt = :t","ExpressionAttributeValues":{":t":{"N":"1893456000000"}}})");
  launch();
  wait(1min);
  EXPECT_THAT(outcome.value().error().what(), HasSubstr("tailrace checkpoints reset billing --to oldest"));
}

INSTANTIATE_TEST_SUITE_P(By, PassingFaults, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out), mode_name);

// Eight shards share the memory, so a full reply of one of them does not fit.
TEST(ReadQuota, IsNotSpentOnRepliesThatDoNotFit) {
  simulation::Cloud cloud;
  cloud.kinesis.create_stream("orders", 8);
  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  config.stream = "orders";
  config.application = "";
  config.memory = std::make_shared<MemoryBudget>(size_t{32} << 20);
  const std::string large(100'000, 'x');
  const auto put_backlog = [&] {
    for (int count = 0; count < 100; ++count) cloud.kinesis.put("orders", "key", large);
  };
  put_backlog();
  Records delivered;
  const CollectingWorker running(cloud, config, delivered);
  cloud.world.run_for(30s);
  EXPECT_EQ(delivered["key"].size(), 100);
  EXPECT_EQ(cloud.kinesis.bytes_read, 100 * large.size());

  // After small records, one reply of large ones is wasted. It is paid for like any other.
  for (int count = 0; count < 30; ++count, cloud.world.run_for(1s)) cloud.kinesis.put("orders", "key", "small");
  put_backlog();
  cloud.world.run_for(30s);
  EXPECT_EQ(delivered["key"].size(), 230);
  EXPECT_LE(cloud.kinesis.bytes_read, 301 * large.size());
  EXPECT_EQ(cloud.kinesis.throttled, 0);
}

}  // namespace
}  // namespace tailrace::consumer
