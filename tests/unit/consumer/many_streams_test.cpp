#include <algorithm>
#include <list>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

StreamOptions oldest(std::string name) { return {std::move(name), Start::oldest()}; }

/// An application over the streams `orders` and `refunds`, of two shards each.
struct Streams {
  explicit Streams(uint64_t seed = 1) : cloud(seed) {
    for (const std::string& name : flowing) cloud.kinesis.create_stream(name, 2);
  }

  Worker& start(const std::string& id) {
    WorkerConfig config = simulated_config(id, warnings);
    config.streams = list;
    config.settings.former_streams = policy;
    config.settings.track_stream_info = true;
    config.settings.retrieval_mode = mode;
    return members.emplace_back(cloud, config, delivered).worker;
  }

  void set_list(std::vector<StreamOptions> streams) {
    list = std::move(streams);
    for (CollectingWorker& member : members) member.worker.set_streams(list);
  }

  void run_with_traffic(Duration duration) {
    for (const Duration end = cloud.world.now() + duration; cloud.world.now() < end; cloud.world.run_for(2s)) {
      for (const std::string& stream : flowing) {
        for (const char* letter : {"a", "b", "c", "d"}) {
          const std::string key = fmt::format("{}/{}", stream, letter);
          cloud.kinesis.put(stream, key, sent[key].emplace_back(std::to_string(sent[key].size())));
        }
      }
    }
  }

  size_t items_of(std::string_view stream, std::string_view kind = "LEASE") const {
    return static_cast<size_t>(std::ranges::count_if(cloud.dynamodb.items("billing"), [&](const auto* item) {
      return item->text_of("entityType") == kind &&
             item->text_of("leaseKey").starts_with(fmt::format("123456789012:{}:", stream));
    }));
  }

  simulation::Cloud cloud;
  std::vector<std::string> flowing{"orders", "refunds"};
  std::vector<StreamOptions> list{oldest("orders"), oldest("refunds")};
  FormerStreams policy = FormerStreams::keep;
  RetrievalMode mode = RetrievalMode::polling;
  Records sent;
  Records delivered;
  std::vector<std::string> warnings;
  std::list<CollectingWorker> members;
};

TEST(ManyStreams, AreSharedAndReshardedWithNoRepeat) {
  for (const RetrievalMode mode : {RetrievalMode::polling, RetrievalMode::fan_out}) {
    Streams app;
    app.mode = mode;
    Worker& first = app.start("one");
    app.start("two");
    app.run_with_traffic(20s);
    app.cloud.kinesis.stream("orders").split(0, app.cloud.world.wall_time());
    app.cloud.kinesis.stream("refunds").merge(0, 1, app.cloud.world.wall_time());
    app.run_with_traffic(20s);
    first.request_stop();
    app.run_with_traffic(30s);
    EXPECT_EQ(app.delivered, app.sent);
    EXPECT_EQ(app.items_of("orders", "STREAM"), 1);
    EXPECT_THAT(app.warnings, IsEmpty());
  }
}

TEST(ManyStreams, OneAddedAtLatestBeginsWhenItWasListed) {
  Streams app;
  app.list.pop_back();
  app.start("one");
  app.run_with_traffic(20s);
  EXPECT_EQ(app.items_of("refunds"), 0);
  for (auto& [key, payloads] : app.sent) {
    if (key.starts_with("refunds")) payloads.clear();
  }
  app.set_list({oldest("orders"), {"refunds", Start::latest()}});
  app.run_with_traffic(20s);
  EXPECT_EQ(app.delivered, app.sent);
}

TEST(ManyStreams, OneThatDoesNotExistYetHoldsNoOtherUp) {
  Streams app;
  app.start("one");
  app.run_with_traffic(10s);
  app.set_list({oldest("orders"), oldest("refunds"), oldest("returns")});
  app.run_with_traffic(10s);
  EXPECT_THAT(app.warnings, Contains(HasSubstr("stream 'returns' is not being read")));
  app.cloud.kinesis.create_stream(app.flowing.emplace_back("returns"), 1);
  app.run_with_traffic(1min);
  EXPECT_EQ(app.delivered, app.sent);
}

TEST(ManyStreams, LoseTheirLeasesAsThePolicySays) {
  using enum FormerStreams;
  struct Case {
    FormerStreams policy;
    bool retired;
    bool deleted;
  };
  const std::vector<Case> cases = {{keep, false, false},           {keep, true, false},
                                   {delete_all, false, true},      {delete_all, true, true},
                                   {delete_retired, false, false}, {delete_retired, true, true}};
  for (const auto& [policy, retired, deleted] : cases) {
    SCOPED_TRACE(fmt::format("policy {}, retired {}", std::to_underlying(policy), retired));
    Streams app;
    app.policy = policy;
    app.start("one");
    app.run_with_traffic(10s);
    std::vector list{oldest("orders")};
    if (retired) list.push_back({.stream = "refunds", .retired = true});
    app.set_list(list);
    app.run_with_traffic(9min);
    EXPECT_EQ(app.delivered, app.sent);
    EXPECT_EQ(app.items_of("refunds"), 2);
    app.cloud.world.run_for(3min);
    EXPECT_EQ(app.items_of("refunds"), deleted ? 0 : 2);
    EXPECT_EQ(app.items_of("refunds", "STREAM"), deleted ? 0 : 1);
    EXPECT_EQ(app.items_of("orders"), 2);
  }
}

TEST(ManyStreams, OneThatComesBackInTimeKeepsItsCheckpoints) {
  Streams app;
  app.policy = FormerStreams::delete_all;
  app.start("one");
  app.run_with_traffic(10s);
  app.set_list({oldest("orders")});
  app.run_with_traffic(9min);
  app.set_list({oldest("orders"), oldest("refunds")});
  app.run_with_traffic(3min);
  EXPECT_EQ(app.delivered, app.sent);
}

TEST(ManyStreams, OneThatIsDeletedLosesItsLeasesOnlyOnceUnlisted) {
  Streams app;
  app.start("one");
  app.run_with_traffic(10s);
  app.flowing.pop_back();
  app.cloud.kinesis.delete_stream("refunds");
  app.run_with_traffic(3min);
  EXPECT_EQ(app.items_of("refunds"), 2);
  EXPECT_THAT(app.warnings, Contains(HasSubstr("refunds")));
  app.set_list({oldest("orders")});
  app.run_with_traffic(2min);
  EXPECT_EQ(app.items_of("refunds"), 0);
  EXPECT_EQ(app.delivered, app.sent);
}

TEST(ManyStreams, OneThatIsUnlistedKeepsItsLeasesThroughAPassingNotFound) {
  Streams app;
  app.start("one");
  app.run_with_traffic(10s);
  app.set_list({oldest("orders")});
  app.cloud.network.choose_fault = [](const simulation::Call& call) {
    return call.operation == "DescribeStreamSummary" ? simulation::Fault::error_page : simulation::Fault::none;
  };
  app.run_with_traffic(5min);
  EXPECT_EQ(app.items_of("refunds"), 2) << "a proxy's 404 is never the service's word";

  app.cloud.network.choose_fault = nullptr;
  app.flowing.pop_back();
  app.cloud.kinesis.delete_stream("refunds");
  while (!testing::Value(app.warnings, Contains(HasSubstr("seems to be gone"))) && app.items_of("refunds") > 0)
    app.run_with_traffic(2s);
  app.cloud.kinesis.create_stream("refunds", 2);
  app.run_with_traffic(5min);
  EXPECT_EQ(app.items_of("refunds"), 2) << "the service's word counts only when it is repeated";
}

TEST(ManyStreams, ANewStreamOfAnOldNameIsNotReadFromTheOldCheckpoints) {
  Streams app;
  app.start("one");
  app.run_with_traffic(10s);
  app.members.clear();
  app.cloud.kinesis.delete_stream("refunds");
  app.cloud.kinesis.create_stream("refunds", 2);
  app.start("two");
  EXPECT_THAT([&] { app.cloud.world.run_for(1min); }, testing::ThrowsMessage<Error>(HasSubstr("created anew")));
}

using ManyStreamsSeed = testing::TestWithParam<uint64_t>;

TEST_P(ManyStreamsSeed, LoseNothingThroughFaultsAndCrashes) {
  using enum simulation::Fault;
  Streams app(GetParam());
  simulation::Cloud& cloud = app.cloud;
  simulation::Random& random = cloud.world.random();
  app.start("w0");
  app.start("w1");
  app.run_with_traffic(10s);
  for (int round = 2; round < 6; ++round) {
    cloud.network.choose_fault = [&](const simulation::Call&) {
      return random.chance(0.1) ? random.pick(std::array{unreachable, request_lost, reply_lost, lands_late, throttled})
                                : none;
    };
    simulation::Stream& stream = cloud.kinesis.stream(random.pick(app.flowing));
    stream.split(random.pick(stream.open_shards()), cloud.world.wall_time());
    cloud.kinesis.create_stream(app.flowing.emplace_back(fmt::format("extra{}", round)), 1);
    app.list.push_back(oldest(app.flowing.back()));
    app.set_list(app.list);
    app.run_with_traffic(random.between(1s, 30s));
    cloud.network.choose_fault = nullptr;
    app.members.pop_front();
    app.start(fmt::format("w{}", round));
    app.run_with_traffic(4s);
  }
  cloud.world.run_for(3min);
  for (auto& [key, payloads] : app.delivered) {
    std::set<std::string> seen;
    std::erase_if(payloads, [&](const std::string& payload) { return !seen.insert(payload).second; });
  }
  EXPECT_EQ(app.delivered, app.sent);
}

INSTANTIATE_TEST_SUITE_P(Of, ManyStreamsSeed, testing::Range<uint64_t>(1, 9));

}  // namespace
}  // namespace tailrace::consumer
