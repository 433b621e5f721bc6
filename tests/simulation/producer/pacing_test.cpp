// How fast a producer writes, in virtual time, and who waits for whom.
#include "simulation/producer/one_stream.hpp"

namespace tailrace::simulation {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;

using Pacing = ProducerTest;

struct Load {
  const char* name;
  bool aggregate;
  bool has_keys;
  size_t record_bytes;
  Duration latency;
};

struct FullLoad : ProducerTest, testing::WithParamInterface<Load> {};

TEST_P(FullLoad, HoldsNineTenthsOfTheLimitWithHardlyAnyThrottling) {
  constexpr size_t shards = 4;
  constexpr Duration duration = 10s;
  const Load& load = GetParam();
  const Stream& stream = create(shards);
  cloud.network.least_latency = load.latency / 2;
  cloud.network.most_latency = load.latency;
  SimulatedProducer producer(cloud, {.aggregate = load.aggregate});
  const std::string data(load.record_bytes, 'x');
  keep_full(duration, [&] { return producer.try_send(data, load.has_keys ? new_key() : "").has_value(); });

  for (const Shard& shard : stream.shards) {
    double bytes = 0;
    for (const StoredRecord& record : shard.records)
      bytes += static_cast<double>(record.data.size() + record.partition_key.size());
    const double used =
        std::max(static_cast<double>(shard.records.size()) / 1000, bytes / (1 << 20)) / to_seconds(duration);
    EXPECT_GE(used, 0.9) << "shard " << shard.number;
  }
  EXPECT_LT(100 * cloud.kinesis.throttled, producer.stats().entries_sent);
}

INSTANTIATE_TEST_SUITE_P(Of, FullLoad,
                         testing::Values(Load{"small", false, true, 100, 10ms}, Load{"far", false, true, 100, 50ms},
                                         Load{"keyless", false, false, 100, 10ms},
                                         Load{"large", false, true, 20'000, 10ms},
                                         Load{"aggregated", true, true, 300, 10ms},
                                         Load{"aggregated_keyless", true, false, 300, 10ms}),
                         [](const auto& test) { return test.param.name; });

TEST_F(Pacing, ProducersThatShareAShardShareItsLimit) {
  create(1);
  SimulatedProducer first(cloud, {.memory_bytes = 1 << 20}, "first");
  keep_full(5s, [&] { return first.try_send("x", new_key()).has_value(); });
  SimulatedProducer second(cloud, {.memory_bytes = 1 << 20}, "second");
  const auto fill_both = [&] { return first.try_send("x", new_key()) || second.try_send("x", new_key()); };
  keep_full(20s, fill_both);

  const std::array before{first.stats(), second.stats()};
  keep_full(30s, fill_both);
  const std::array after{first.stats(), second.stats()};
  uint64_t total = 0;
  for (const size_t each : {0U, 1U}) {
    const uint64_t stored = after[each].records_stored - before[each].records_stored;
    EXPECT_GT(stored, 30 * 300);
    EXPECT_LT(after[each].entries_throttled - before[each].entries_throttled, stored / 20);
    total += stored;
  }
  EXPECT_GT(total, 30 * 800);

  ASSERT_TRUE(second.flush());
  keep_full(20s, [&] { return first.try_send("x", new_key()).has_value(); });
  EXPECT_EQ(first.outbox->snapshot().shards.at(0).share, 1);
}

TEST_F(Pacing, AHotKeyWaitsWhileOthersFlowAndIsNamed) {
  create(1);
  SimulatedProducer producer(cloud, {.memory_bytes = 1 << 20});
  for (int round = 0; round < 30; ++round) {
    keep_full(60ms, [&] { return producer.try_send("x", "hot").has_value(); });
    const Delivery other = producer.send("x", fmt::format("other-{}", round));
    cloud.world.run_for(40ms);
    EXPECT_TRUE(other.ready());
  }
  const ProducerSnapshot snapshot = producer.outbox->snapshot();
  ASSERT_EQ(snapshot.hot_keys.size(), 1);
  EXPECT_EQ(snapshot.hot_keys[0].key, "hot");
  EXPECT_FALSE(snapshot.shards.at(0).hot);
  EXPECT_THAT(producer.log, testing::ElementsAre(HasSubstr("the key 'hot' of shardId-000000000000 is hot")));
  EXPECT_THAT(to_prometheus(snapshot), HasSubstr(R"(tailrace_producer_hot_key_records_waiting{key="hot",)"));
}

TEST_F(Pacing, AHotShardWaitsWhileOthersFlowAndIsNamed) {
  create(4);
  SimulatedProducer producer(cloud, {.memory_bytes = 4 << 20});
  for (size_t round = 0; round < 30; ++round) {
    keep_full(60ms, [&] { return producer.try_send("x", key_of_shard(2, keys_made++)).has_value(); });
    const std::array others{producer.send("x", key_of_shard(0, round)), producer.send("no key"),
                            producer.send("no key")};
    cloud.world.run_for(40ms);
    EXPECT_TRUE(std::ranges::all_of(others, &Delivery::ready));
  }
  const ProducerSnapshot snapshot = producer.outbox->snapshot();
  for (const ProducerShard& shard : snapshot.shards) EXPECT_EQ(shard.hot, shard.shard_id == shard_id(2));
  EXPECT_THAT(producer.log, Contains(HasSubstr("wait for the write limit of shardId-000000000002; split it")));
}

TEST_F(Pacing, RecordsWithoutAKeyAreSpreadEvenlyEvenOverUnequalShards) {
  Stream& stream = create(2);
  stream.split(0, cloud.world.wall_time());
  SimulatedProducer producer(cloud);
  size_t sent = 0;
  for (const size_t together : {1U, 1U, 1U, 2U, 4U, 7U, 5U, 99U, 1U, 2U}) {
    for (size_t count = 0; count < together; ++count, ++sent) producer.send("x");
    ASSERT_TRUE(producer.flush());
  }
  for (const size_t shard : stream.open_shards()) EXPECT_EQ(stream.shards[shard].records.size(), sent / 3);
}

TEST_F(Pacing, RecordsWithoutAKeyAreNotStarvedByKeyedOnes) {
  create(2);
  SimulatedProducer producer(cloud, {.memory_bytes = 1 << 20});
  const auto send_keyed = [&] { return producer.try_send("x", new_key()).has_value(); };
  for (int count = 0; count < 1500; ++count) send_keyed();
  const Delivery keyless = producer.send("no key");
  keep_full(2s, send_keyed);
  EXPECT_TRUE(keyless.ready());
}

TEST_F(Pacing, RecordsLingerToShareACallUnlessFlushed) {
  create(2);
  SimulatedProducer producer(cloud, {.linger = 500ms});
  for (int count = 0; count < 4; ++count, cloud.world.run_for(100ms)) producer.send("x", new_key());
  EXPECT_EQ(cloud.network.sent("PutRecords"), 0);
  cloud.world.run_for(200ms);
  EXPECT_EQ(cloud.network.sent("PutRecords"), 1);
  EXPECT_EQ(producer.stats().records_stored, 4);
  producer.send("x");
  EXPECT_TRUE(producer.flush(20ms));
}

TEST_F(Pacing, MoreCallsAreInFlightAsRepliesComeUpToTheLimit) {
  create(64);
  cloud.network.least_latency = cloud.network.most_latency = 100ms;
  SimulatedProducer producer(cloud, {.max_calls_in_flight = 7});
  for (int count = 0; count < 10'000; ++count) producer.send("x", new_key());
  cloud.world.run_for(150ms);
  EXPECT_EQ(cloud.network.sent("PutRecords"), 4);
  cloud.world.run_for(200ms);
  EXPECT_EQ(cloud.network.sent("PutRecords"), 4 + 7);
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(cloud.network.sent("PutRecords"), 10'000 / 500);
}

TEST_F(Pacing, SlowRepliesBringTheCallsInFlightDownToOne) {
  create(64);
  SimulatedProducer producer(cloud);
  cloud.network.least_latency = cloud.network.most_latency = 1500ms;
  for (int count = 0; count < 10'000; ++count) producer.send("x", new_key());
  cloud.world.run_for(10s);
  EXPECT_EQ(producer.outbox->snapshot().calls_in_flight, 1);
}

TEST_F(Pacing, OtherKeysShareTheCallsThatAFrequentKeyNeeds) {
  create(16);
  SimulatedProducer producer(cloud);
  for (int count = 0; count < 3030; ++count) producer.send("x", count < 30 ? "hot" : new_key());
  ASSERT_TRUE(producer.flush());
  EXPECT_LE(cloud.network.sent("PutRecords"), 30 + 3000 / 500);
}

TEST_F(Pacing, AnInputThatIsGroupedByKeyIsSentSideBySide) {
  create(8);
  SimulatedProducer producer(cloud);
  for (int count = 0; count < 1000; ++count) producer.send("x", std::to_string(count / 10));
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(cloud.network.sent("PutRecords"), 10);
}

TEST_F(Pacing, AStreamWhoseShardsMayNotBeListedIsPacedAsAWhole) {
  create(4);
  cloud.network.choose_fault = [](const Call& call) {
    return call.operation == "PutRecords" ? Fault::none : Fault::denied;
  };
  SimulatedProducer producer(cloud);
  keep_full(10s, [&] { return producer.try_send("x", new_key()).has_value(); });
  EXPECT_GT(producer.stats().records_stored, 10 * 4 * 750);
  EXPECT_EQ(cloud.network.sent("ListShards"), 1);
}

TEST_F(Pacing, TheLargestRecordGoesAndHoldsUpOnlyItsOwnShard) {
  create(2);
  SimulatedProducer producer(cloud, {.memory_bytes = 64 << 20});
  const std::string key = key_of_shard(0);
  const std::array large{producer.send(std::string((10 << 20) - key.size(), 'x'), key), producer.send("x", key)};
  const Delivery other = producer.send("x", key_of_shard(1));
  cloud.world.run_for(1s);
  EXPECT_THAT((std::array{large[0].ready(), !large[1].ready(), other.ready()}), Each(true));
  EXPECT_TRUE(producer.flush(11s));
  EXPECT_EQ(producer.stats().records_stored, 3);
}

TEST_F(Pacing, ALargeRecordIsNotStarvedBySmallOnesOfAnotherShard) {
  create(2);
  cloud.network.least_latency = cloud.network.most_latency = 10ms;
  SimulatedProducer producer(cloud, {.max_calls_in_flight = 1});
  const auto send_small = [&] { return producer.send("x", key_of_shard(0, keys_made++)); };
  send_small();
  const Delivery large = producer.send(std::string(1'048'500, 'x'), key_of_shard(1));
  for (int count = 0; count < 100; ++count, cloud.world.run_for(2ms)) send_small();
  EXPECT_TRUE(large.ready());
}

TEST_F(Pacing, AnIdleProducerMakesHardlyAnyCalls) {
  create(2);
  SimulatedProducer producer(cloud);
  producer.send("x");
  cloud.world.run_for(1h);
  EXPECT_LE(cloud.network.sent("DescribeStreamSummary"), 13);
  EXPECT_LE(cloud.network.sent("ListShards"), 13);
}

TEST_F(Pacing, SingleShardOrderKeepsTheWholeInputInOrder) {
  const Stream& stream = create(1);
  cloud.network.most_latency = 40ms;
  SimulatedProducer producer(cloud, {.single_shard_order = true});
  Random random(1);
  constexpr size_t count = 2000;
  for (size_t number = 0; number < count; ++number) {
    producer.send(std::to_string(number), random.chance(0.5) ? "" : std::to_string(random.below(100)));
    if (random.chance(0.01)) cloud.world.run_for(15ms);
  }
  ASSERT_TRUE(producer.flush());
  ASSERT_EQ(stream.shards[0].records.size(), count);
  for (size_t number = 0; number < count; ++number)
    ASSERT_EQ(stream.shards[0].records[number].data, std::to_string(number));
}

}  // namespace
}  // namespace tailrace::simulation
