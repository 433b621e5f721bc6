#include "simulation/producer/one_stream.hpp"
#include "source/kinesis/aggregate.hpp"
#include "source/kinesis/resend_promise.hpp"

namespace tailrace::simulation {
namespace {

using testing::HasSubstr;

struct Aggregation : ProducerTest {
  void send_rounds(WriteLedger& ledger, int rounds) {
    for (int count = 0; count < rounds * 40; ++count) ASSERT_TRUE(ledger.send(std::to_string(count % 40)));
  }
  static size_t entries_in(const Stream& stream) {
    size_t entries = 0;
    for (const Shard& shard : stream.shards) entries += shard.records.size();
    return entries;
  }
};

TEST_F(Aggregation, IsOffUnlessAskedFor) {
  const Stream& stream = create(1);
  SimulatedProducer producer(cloud);
  for (const char* key : {"a", "b", ""}) producer.send("plain", key);
  ASSERT_TRUE(producer.flush());
  EXPECT_THAT(stream.shards[0].records, testing::Each(testing::Field(&StoredRecord::data, "plain")));
  EXPECT_EQ(entries_in(stream), 3);
}

TEST_F(Aggregation, LetsOneKeyFillItsShard) {
  const Stream& stream = create(2);
  cloud.network.least_latency = cloud.network.most_latency = 10ms;
  SimulatedProducer producer(cloud, {.aggregate = true, .memory_bytes = 2 << 20});
  WriteLedger ledger(producer);
  keep_full(5s, [&] { return ledger.send("only", 200); });
  EXPECT_GT(producer.stats().records_stored * 200, 5 * 0.9 * (1 << 20));
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream).failure, "");
}

TEST_F(Aggregation, FollowsASplitAndRepeatsNothing) {
  Stream& stream = create(1);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  stream.split(0, cloud.world.wall_time());
  send_rounds(ledger, 5);
  ASSERT_TRUE(producer.flush());
  send_rounds(ledger, 5);
  ASSERT_TRUE(producer.flush());

  const WriteLedger::Audit audit = ledger.audit(stream);
  EXPECT_EQ(audit.failure, "");
  EXPECT_EQ(audit.repeated, 0);
  EXPECT_EQ(producer.stats().aggregates_misrouted, 1);
  EXPECT_EQ(entries_in(stream), 1 + 2 + 2);
}

TEST_F(Aggregation, AnAggregateThatAMergeOvertakesStands) {
  Stream& stream = create(2);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  stream.merge(0, 1, cloud.world.wall_time());
  send_rounds(ledger, 5);
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream).failure, "");
  EXPECT_EQ(entries_in(stream), 2);
}

TEST_F(Aggregation, GoesOnSinglyIfNoListingShowsTheNewShards) {
  Stream& stream = create(1);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  spoil("ListShards", Fault::denied);
  stream.split(0, cloud.world.wall_time());
  send_rounds(ledger, 2);
  ASSERT_TRUE(producer.flush(40s));
  const WriteLedger::Audit audit = ledger.audit(stream);
  EXPECT_EQ(audit.failure, "");
  EXPECT_EQ(audit.stored, 80);
}

TEST_F(Aggregation, DoesNotTrustTheRangesOfAStreamThatMayHaveBeenMadeAgain) {
  create(1);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  cloud.kinesis.delete_stream(stream_name);
  cloud.world.run_for(10s);
  const Stream& stream = create(2);
  ledger.send(key_of_shard(0));
  ledger.send(key_of_shard(1));
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream).failure, "");
}

TEST_F(Aggregation, IsOffOnAStreamThatIgnoresKeysWhichGetsFullCalls) {
  Stream& stream = create(8);
  stream.auto_distribution = true;
  SimulatedProducer producer(cloud, {.aggregate = true});
  for (int count = 0; count < 1000; ++count) producer.send("x", count < 900 ? "hot" : new_key());
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(entries_in(stream), 1000);
  EXPECT_EQ(cloud.network.sent("PutRecords"), 2);
  EXPECT_FALSE(producer.outbox->snapshot().aggregating);
}

TEST_F(Aggregation, TurnsOffWhenTheStreamBeginsToIgnoreKeysAndOrderReturnsAfterwards) {
  Stream& stream = create(8);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  stream.auto_distribution = true;
  send_rounds(ledger, 25);
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream, WriteLedger::Order::not_promised).failure, "");
  EXPECT_LE(cloud.network.sent("PutRecords"), 6);
  EXPECT_FALSE(producer.outbox->snapshot().aggregating);

  stream.auto_distribution = false;
  cloud.world.run_for(61s);
  const size_t calls_before = cloud.network.sent("PutRecords");
  for (int count = 0; count < 5; ++count) producer.send("x", "a");
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(cloud.network.sent("PutRecords") - calls_before, 5);
  cloud.world.run_for(6min);
  EXPECT_TRUE(producer.outbox->snapshot().aggregating);
}

TEST_F(Aggregation, TurnsOffOnAStreamThatIgnoresKeysAndMayNotBeDescribed) {
  Stream& stream = create(8);
  stream.auto_distribution = true;
  spoil("DescribeStreamSummary", Fault::denied);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  send_rounds(ledger, 25);
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream, WriteLedger::Order::not_promised).failure, "");
  EXPECT_FALSE(producer.outbox->snapshot().aggregating);
  EXPECT_LE(producer.stats().aggregates_misrouted, 8);
}

TEST_F(Aggregation, ARecordInAnUnexpectedShardDoesNotEndTheOrderOfKeys) {
  create(2);
  spoil("DescribeStreamSummary", Fault::denied);
  SimulatedProducer producer(cloud);
  cloud.kinesis.delete_stream(stream_name);
  const Stream& stream = create(4);
  cloud.kinesis.entry_failure_chance = 0.1;
  WriteLedger ledger(producer);
  for (int round = 0; round < 3; ++round, cloud.world.run_for(1min)) send_rounds(ledger, 10);
  EXPECT_EQ(ledger.audit(stream).failure, "");
}

TEST_F(Aggregation, OrderAndAggregatesAreRightOnceTheStreamLeavesAutoModeThoughListingsHang) {
  Stream& stream = create(4);
  stream.auto_distribution = true;
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  stream.auto_distribution = false;
  spoil("ListShards", Fault::request_lost);
  for (int round = 0; round < 600; ++round, cloud.world.run_for(200ms)) {
    if (round == 305) cloud.kinesis.entry_failure_chance = 0.1;
    send_rounds(ledger, round < 305 ? 1 : 2);
  }
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(ledger.audit(stream).failure, "");
  EXPECT_EQ(producer.stats().aggregates_misrouted, 0);
}

TEST_F(Aggregation, AfterASilenceItListsFirstAndGoesOnSinglyIfThatFails) {
  const Stream& stream = create(1);
  SimulatedProducer producer(cloud, {.aggregate = true});
  WriteLedger ledger(producer);
  for (const size_t entries : {1U, 41U}) {
    cloud.world.run_for(6s);
    send_rounds(ledger, 1);
    EXPECT_TRUE(producer.flush(2s));
    EXPECT_EQ(entries_in(stream), entries);
    spoil("ListShards", Fault::throttled);
  }
  EXPECT_EQ(ledger.audit(stream).repeated, 0);
}

TEST_F(Aggregation, NeedsThePermissionToListShards) {
  create(1);
  spoil("ListShards", Fault::denied);
  EXPECT_THAT(message_of([&] { const SimulatedProducer producer(cloud, {.aggregate = true}); }),
              HasSubstr("allow kinesis:ListShards"));
}

TEST_F(Aggregation, ThePromiseToSendAgainHoldsOnlyForItsOwnStreamAndTime) {
  const Stream& stream = create(1);
  SimulatedProducer producer(cloud, {.aggregate = true});
  for (const char* key : {"a", "b"}) producer.send("x", key);
  ASSERT_TRUE(producer.flush());
  const StoredRecord& stored = stream.shards[0].records.at(0);
  const auto holds = [&](std::string_view region, WallTime created, Duration later) {
    const std::string arn = fmt::format("arn:aws:kinesis:{}:123456789012:stream/orders", region);
    return kinesis::resend_promise_holds(kinesis::resend_promise_of(stored.data),
                                         kinesis::stream_fingerprint(arn, created),
                                         stored.arrival + std::chrono::floor<std::chrono::seconds>(later));
  };
  EXPECT_TRUE(holds("us-east-1", stream.created, 0s));
  EXPECT_FALSE(holds("us-west-2", stream.created, 0s));
  EXPECT_FALSE(holds("us-east-1", stream.created + 1s, 0s));
  EXPECT_FALSE(holds("us-east-1", stream.created, 3min));
  EXPECT_FALSE(kinesis::resend_promise_holds(":1800000000", "", stored.arrival));
}

TEST(OpenShards, AreTakenOnlyFromAListingThatCoversEveryHashKeyOnce) {
  constexpr HashKey half = HashKey{1} << 127;
  const kinesis::Shard parent{.id = "0"};
  const kinesis::Shard low{.id = "1", .parents = {"0"}, .range = {.last = half - 1}};
  const kinesis::Shard high{.id = "2", .parents = {"0"}, .range = {.first = half}};
  EXPECT_EQ(producer::open_shards_in({parent}).size(), 1);
  EXPECT_EQ(producer::open_shards_in({parent, high, low}).size(), 2) << "a parent can still be listed as open";
  EXPECT_TRUE(producer::open_shards_in({parent, low}).empty());
  EXPECT_TRUE(producer::open_shards_in({parent, high}).empty());
}

}  // namespace
}  // namespace tailrace::simulation
