// The limit of fan-out consumers, and those that crashed readers leave.

#include "source/kinesis/registration.hpp"

#include <list>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "source/kinesis/temporary_name.hpp"
#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Consumers : testing::Test {
  Consumers() { cloud.kinesis.create_stream("orders", 2); }

  /// Its process has no /proc, so to any other it is on another machine.
  CollectingWorker& start_plain_reader(const std::string& id, Records& records) {
    WorkerConfig config = simulated_config(id, warnings);
    config.stream = "orders";
    config.application.clear();
    config.settings.retrieval_mode = RetrievalMode::fan_out;
    return readers.emplace_back(cloud, config, records);
  }

  void add(size_t count, const std::string& prefix) {
    for (size_t number = 0; number < count; ++number)
      process.run(stream.register_consumer(fmt::format("{}{:016x}", prefix, number)));
    cloud.world.run_for(5s);
  }

  std::vector<std::string> arns() {
    std::vector<std::string> found;
    for (const kinesis::StreamConsumer& each : process.run(stream.list_consumers())) found.push_back(each.arn);
    return found;
  }

  void run_with_traffic(Duration duration) {
    for (const Duration end = cloud.world.now() + duration; cloud.world.now() < end; cloud.world.run_for(2s)) {
      for (const char* key : {"a", "b", "c", "d"})
        cloud.kinesis.put("orders", key, sent[key].emplace_back(std::to_string(cloud.world.now().count())));
    }
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process("operator");
  aws::Client client{
      process, {.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }}, aws::kinesis};
  kinesis::Stream stream{client, "orders"};
  Settings settings;
  Logger log{[](LogLevel, std::string_view) {}};
  kinesis::Registration registration{stream, "", settings, log, "billing"};
  Records sent;
  Records first_got;
  Records second_got;
  std::vector<std::string> warnings;
  std::list<CollectingWorker> readers;
};

TEST_F(Consumers, TheLimitEndsInAnErrorThatNamesThem) {
  add(20, "team-");
  const Result<std::string> result = process.run(attempt(registration.arn()));
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code(), Errc::conflict);
  EXPECT_THAT(result.error().what(), AllOf(HasSubstr("limit of fan-out consumers (20: team-0000000000000000, "),
                                           HasSubstr("team-0000000000000013"), HasSubstr("consumers remove orders")));
}

TEST_F(Consumers, AThrottledCallIsNotTakenForTheLimit) {
  cloud.kinesis.consumer_limit = 50;
  add(20, "team-");
  cloud.network.choose_fault = [](const simulation::Call& call) {
    return call.operation == "RegisterStreamConsumer" ? simulation::Fault::throttled : simulation::Fault::none;
  };
  const Result<std::string> result = process.run(attempt(registration.arn()));
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code(), Errc::throttled);
  cloud.network.choose_fault = nullptr;
  EXPECT_THAT(process.run(registration.arn()), HasSubstr("/consumer/billing:"));
}

TEST_F(Consumers, ARefusalBelowTheLimitIsWaitedOutEvenIfTheyCannotBeListed) {
  cloud.network.choose_fault = [](const simulation::Call& call) {
    return call.operation == "ListStreamConsumers" ? simulation::Fault::denied : simulation::Fault::none;
  };
  add(5, "team-");
  cloud.kinesis.consumer_limit = 5;
  cloud.world.after(30s, [this] { cloud.kinesis.consumer_limit = 20; });
  EXPECT_THAT(process.run(registration.arn()), HasSubstr("/consumer/billing:"));
}

TEST_F(Consumers, LeftoversOfTheFirstReleaseAreRemoved) {
  add(11, "tailrace-temporary-");
  add(8, "tailrace-temporary-of-ours-");
  start_plain_reader("one", first_got);
  run_with_traffic(6min);
  EXPECT_EQ(first_got, sent);
  EXPECT_EQ(arns().size(), 8 + 1);
  EXPECT_THAT(arns(), Contains(HasSubstr("of-ours")).Times(8));
}

TEST_F(Consumers, NoneIsRemovedOnATestAloneToMakeRoom) {
  add(20, "tailrace-temporary-");
  EXPECT_THAT(process.run(attempt(registration.arn())).error().what(), HasSubstr("tailrace consumers prune orders"));
  cloud.world.run_for(5min);
  EXPECT_EQ(arns().size(), 20);
}

TEST_F(Consumers, OneWhoseReaderMayStillBeInAParentIsLeftToPrune) {
  add(1, "tailrace-temporary-");
  cloud.kinesis.stream("orders").merge(0, 1, cloud.world.wall_time());
  EXPECT_EQ(process.run(kinesis::remove_leftovers(stream, log, kinesis::Evidence::unused)), 0);
  EXPECT_EQ(process.run(kinesis::remove_leftovers(stream, log, kinesis::Evidence::seems_unused)), 1);
}

TEST_F(Consumers, ACrashedReadersGoesAndALiveReadersStays) {
  Records lost;
  start_plain_reader("live", first_got);
  run_with_traffic(10s);
  const std::string live = arns().at(0);
  start_plain_reader("crashing", lost);
  run_with_traffic(10s);
  readers.pop_back();
  std::vector<std::string> others = arns();
  std::erase(others, live);

  start_plain_reader("new", second_got);
  run_with_traffic(4min);
  EXPECT_THAT(arns(), AllOf(testing::SizeIs(2), Contains(live), Not(Contains(others.at(0)))));
  EXPECT_EQ(first_got, sent);
  EXPECT_EQ(second_got, sent);
}

TEST_F(Consumers, ASuspendedReaderThatLostItsConsumerFindsRoomAndMissesNothing) {
  add(18, "team-");
  CollectingWorker& suspended = start_plain_reader("suspended", first_got);
  run_with_traffic(10s);
  suspended.process.pause(4min);
  start_plain_reader("new", second_got);
  run_with_traffic(8min);
  EXPECT_THAT(warnings, Contains(HasSubstr("will be registered again")));
  EXPECT_EQ(first_got, sent);
  EXPECT_EQ(second_got, sent);
}

TEST_F(Consumers, APlainReaderWhosePlaceWasTakenWaitsForRoomAndMissesNothing) {
  start_plain_reader("one", first_got);
  run_with_traffic(10s);
  readers.front().process.pause(1min);
  cloud.kinesis.deregister_consumers();
  add(20, "team-");
  run_with_traffic(4min);
  EXPECT_THAT(warnings, Contains(HasSubstr("at its limit of fan-out consumers")));

  process.run(stream.deregister_consumer("team-0000000000000000"));
  run_with_traffic(1min);
  EXPECT_EQ(first_got, sent);
}

TEST_F(Consumers, AReaderThatCannotListThemReadsAllTheSame) {
  cloud.network.choose_fault = [](const simulation::Call& call) {
    return call.operation == "ListStreamConsumers" ? simulation::Fault::unreachable : simulation::Fault::none;
  };
  start_plain_reader("one", first_got);
  run_with_traffic(1min);
  EXPECT_EQ(first_got, sent);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Consumers, ANameTellsOnlyItsOwnMachineWhetherItsReaderLives) {
  const auto entry = [](int id, char state, int start) {
    return fmt::format("{} (a) b) {} 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 {} 0", id, state, start);
  };
  process.files = {{"/proc/sys/kernel/random/boot_id", "boot"},
                   {"/proc/1/stat", entry(1, 'S', 5)},
                   {"/proc/self/stat", entry(42, 'R', 900)},
                   {"/proc/42/stat", entry(42, 'T', 900)}};
  const std::string name = kinesis::new_temporary_name(process);
  EXPECT_EQ(kinesis::registrant_of(name, process), Registrant::alive);
  for (const std::string& later : {entry(42, 'Z', 900), entry(42, 'S', 901), std::string()}) {
    process.files["/proc/42/stat"] = later;
    EXPECT_EQ(kinesis::registrant_of(name, process), Registrant::dead) << later;
  }
  process.files["/proc/1/stat"] = entry(1, 'S', 6);
  EXPECT_EQ(kinesis::registrant_of(name, process), Registrant::unknown);
  EXPECT_EQ(kinesis::registrant_of("tailrace-temporary-0123456789abcdef", process), Registrant::unknown);
  EXPECT_EQ(kinesis::registrant_of("tailrace-temporary-reports", process), Registrant::application);
}

}  // namespace
}  // namespace tailrace::consumer
