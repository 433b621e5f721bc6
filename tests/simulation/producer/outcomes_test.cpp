// What becomes of a record that fails, and who is told.
#include <thread>

#include "simulation/producer/one_stream.hpp"

namespace tailrace::simulation {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

struct Outcomes : ProducerTest {
  /// Has Kinesis refuse this record for good, since it is over a limit that the producer does not know of.
  Delivery send_doomed(SimulatedProducer& producer, std::string_view key) {
    cloud.kinesis.record_limit = 1 << 20;
    return producer.send(std::string(2 << 20, 'x'), key);
  }
  static std::string check(SimulatedProducer& producer) {
    return message_of([&] { producer.outbox->check(); });
  }

  Stream& stream = create(2);
  const std::string fine = "nothing was thrown";
};

TEST_F(Outcomes, AFailureStopsItsKeyUntilItIsResumedAndNoOther) {
  SimulatedProducer producer(cloud);
  const Delivery before = producer.send("before", "a");
  const Delivery doomed = send_doomed(producer, "a");
  const Delivery behind = producer.send("behind", "a");
  const Delivery other = producer.send("other", "b");
  ASSERT_TRUE(producer.flush());

  EXPECT_FALSE(before.error() || other.error());
  EXPECT_EQ(doomed.error()->code(), Errc::rejected);
  EXPECT_THAT(behind.error()->what(), HasSubstr("an earlier record of its key has failed: Kinesis refused PutRecords"));
  EXPECT_THAT(message_of([&] { producer.send("later", "a"); }), HasSubstr("the key 'a' is stopped"));
  EXPECT_EQ(producer.outbox->snapshot().stopped_keys, 1);

  producer.outbox->resume("a");
  const Delivery resumed = producer.send("resumed", "a");
  ASSERT_TRUE(producer.flush());
  EXPECT_FALSE(resumed.error());
  EXPECT_EQ(stream.shards[0].records.size() + stream.shards[1].records.size(), 3);
}

TEST_F(Outcomes, ARecordThatStillLingersFailsWithItsKeyEvenIfThatIsResumedAtOnce) {
  SimulatedProducer producer(cloud, {.linger = 1s});
  send_doomed(producer, "a").when_ready([&](const Delivery&) { producer.outbox->resume("a"); });
  cloud.world.run_until([&] { return cloud.network.sent("PutRecords") == 1; }, 5s);
  const Delivery lingering = producer.send("behind", "a");
  cloud.world.run_for(5s);
  EXPECT_THAT(lingering.error()->what(), HasSubstr("an earlier record of its key"));
}

TEST_F(Outcomes, AFailureOfARecordWithoutAKeyStopsNothing) {
  SimulatedProducer producer(cloud);
  send_doomed(producer, "");
  ASSERT_TRUE(producer.flush());
  const Delivery next = producer.send("x");
  ASSERT_TRUE(producer.flush());
  EXPECT_FALSE(next.error());
}

TEST_F(Outcomes, CheckThrowsOnceForTheFailuresThatNobodyHasSeen) {
  SimulatedProducer producer(cloud);
  const Delivery seen = send_doomed(producer, "a");
  const Delivery only_polled = producer.send("x", "a");
  producer.send("x", "a");
  producer.send("x", "a").when_ready([](const Delivery& delivery) { EXPECT_TRUE(delivery.error()); });
  producer.send("x", "a").when_ready([](const Delivery&) {});
  producer.send("x", "a").when_ready([](const Delivery& delivery) { delivery.get(); });
  ASSERT_TRUE(producer.flush());
  EXPECT_TRUE(seen.error() && seen.error() && only_polled.ready());

  EXPECT_THAT(check(producer), HasSubstr("4 records for stream 'orders' failed: Kinesis refused PutRecords"));
  EXPECT_EQ(check(producer), fine);
  EXPECT_THAT(producer.log, Contains(HasSubstr("a callback of the producer of stream 'orders' threw")));

  // Looking at a failure that has been reported does not hide a new one.
  send_doomed(producer, "b");
  ASSERT_TRUE(producer.flush());
  EXPECT_TRUE(only_polled.error());
  EXPECT_THAT(check(producer), HasSubstr("1 record for stream"));
}

TEST_F(Outcomes, AThreadHearsOfItsFailureEvenIfAnotherThreadsFlushReportedIt) {
  SimulatedProducer producer(cloud);
  send_doomed(producer, "a");
  ASSERT_TRUE(producer.flush());
  std::jthread([&] {
    EXPECT_THAT(check(producer), HasSubstr("1 record"));
    EXPECT_EQ(check(producer), fine);
  }).join();
  EXPECT_THAT(check(producer), HasSubstr("1 record"));
  EXPECT_EQ(check(producer), fine);
}

TEST_F(Outcomes, AThreadDoesNotHearOfAReportThatWasNotAboutItsRecords) {
  SimulatedProducer producer(cloud);
  producer.send("fine", "a");
  std::jthread([&] { send_doomed(producer, "b"); }).join();
  ASSERT_TRUE(producer.flush());
  std::jthread([&] { EXPECT_THAT(check(producer), HasSubstr("1 record")); }).join();
  std::jthread([&] { EXPECT_EQ(check(producer), fine); }).join();
  EXPECT_EQ(check(producer), fine);
}

TEST_F(Outcomes, WithoutRetriesARefusalFailsOnlyItsOwnRecord) {
  SimulatedProducer producer(cloud, {.retry_time = 0s});
  stream.shards[1].records_written = Quota(0);
  for (size_t count = 0; count < 1000; ++count) producer.send("x", key_of_shard(0, count));
  producer.send("x", key_of_shard(1));
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(producer.stats().records_failed, 1);
}

TEST_F(Outcomes, AFailureThatNobodyLooksAtIsLogged) {
  SimulatedProducer producer(cloud);
  send_doomed(producer, "a");
  cloud.world.run_for(3s);
  EXPECT_THAT(producer.log, testing::ElementsAre(HasSubstr("1 record for stream 'orders' failed")));
}

TEST_F(Outcomes, AFlushDoesNotWaitForLaterRecords) {
  SimulatedProducer producer(cloud);
  for (int count = 0; count < 10; ++count) producer.send("x", "a");
  bool is_flushed = false;
  producer.outbox->when_flushed([&] { is_flushed = true; });
  for (int count = 0; count < 1000; ++count) producer.send("x", "a");
  cloud.world.run_until([&] { return is_flushed; }, 1min);
  EXPECT_EQ(producer.stats().records_stored, 10);
}

TEST_F(Outcomes, AnOutageFailsTheWholeQueueAfterOneRetryTime) {
  SimulatedProducer producer(cloud, {.memory_bytes = 16 << 20, .retry_time = 30s});
  spoil("PutRecords", Fault::unreachable);
  for (int count = 0; count < 20'000; ++count) producer.send("x", count % 2 == 0 ? new_key() : "");
  cloud.world.run_for(29s);
  EXPECT_EQ(producer.stats().records_failed, 0);
  EXPECT_THAT(producer.log, Contains(HasSubstr("20000 records for stream 'orders' wait, and are tried again")));
  EXPECT_TRUE(producer.flush(5s));
  EXPECT_THAT(check(producer), AllOf(HasSubstr("20000 records"), HasSubstr("retries for 30 s did not help")));
  EXPECT_LT(cloud.network.sent("PutRecords"), 50);
}

TEST_F(Outcomes, AShardThatTakesNothingFailsOnlyItsOwnRecords) {
  SimulatedProducer producer(cloud, {.retry_time = 20s});
  stream.shards[0].records_written = Quota(0);
  std::vector<Delivery> stuck;
  stuck.reserve(2000);
  for (size_t count = 0; count < 2000; ++count) stuck.push_back(producer.send("x", key_of_shard(0, count)));
  for (size_t count = 0; count < 25; ++count, cloud.world.run_for(1s)) {
    producer.send("x", key_of_shard(1, count));
    producer.send("no key");
  }
  ASSERT_TRUE(producer.flush(2s));
  for (const Delivery& delivery : stuck) ASSERT_EQ(delivery.error().value().code(), Errc::throttled);
  EXPECT_EQ(producer.stats().records_stored, 50);
}

TEST_F(Outcomes, TimeInTheQueueIsNoFailure) {
  SimulatedProducer producer(cloud, {.retry_time = 1s});
  for (int count = 0; count < 2000; ++count) producer.send("x", "a");
  ASSERT_TRUE(producer.flush());
  EXPECT_GT(cloud.world.now(), 5s);
  EXPECT_EQ(producer.stats().records_stored, 2000);
}

TEST_F(Outcomes, ARecordWhoseReplyWasLostIsSaidToBePerhapsStored) {
  SimulatedProducer producer(cloud, {.retry_time = 20s});
  const Delivery delivery = producer.send("x", "a");
  spoil("PutRecords", Fault::applied_then_error);
  cloud.world.run_for(20ms);
  spoil("PutRecords", Fault::throttled);
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(delivery.error()->code(), Errc::unavailable);
  EXPECT_THAT(delivery.error()->what(), HasSubstr("may have stored it"));
}

TEST_F(Outcomes, ADenialFailsAtOnceUnlessWritingHasWorked) {
  SimulatedProducer producer(cloud);
  spoil("PutRecords", Fault::denied);
  for (int count = 0; count < 5000; ++count) producer.send("x");
  EXPECT_TRUE(producer.flush(100ms));
  EXPECT_THAT(check(producer), HasSubstr("allow kinesis:PutRecords"));

  heal();
  producer.send("x");
  ASSERT_TRUE(producer.flush());
  spoil("PutRecords", Fault::denied);
  const Delivery delivery = producer.send("x");
  cloud.world.run_for(1min);
  heal();
  ASSERT_TRUE(producer.flush());
  EXPECT_FALSE(delivery.error());
}

TEST_F(Outcomes, ARecordOverTheStreamsLimitIsRefusedUntilTheLimitIsRaised) {
  cloud.kinesis.record_limit = 1 << 20;
  SimulatedProducer producer(cloud);
  const std::string data((1 << 20) - 1, 'x');
  EXPECT_EQ(message_of([&] { producer.send(data, "ab"); }),
            "a record of 1048577 bytes, with its key, is over the limit of 1048576 bytes of stream 'orders'; split it, "
            "or raise the stream's maximum record size");
  producer.send(data, "a");
  producer.send(data);  // The key that it is given must fit too.
  ASSERT_TRUE(producer.flush());
  cloud.kinesis.record_limit = 2 << 20;
  cloud.world.run_for(10min);
  producer.send(data, "ab");
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(producer.stats().records_stored, 3);
}

TEST_F(Outcomes, TooManyStoppedKeysStopThemAll) {
  SimulatedProducer producer(cloud, {.memory_bytes = 64 << 20});
  cloud.kinesis.delete_stream(stream_name);
  for (int count = 0; count < 100'001; ++count) producer.send("", new_key());
  ASSERT_TRUE(producer.flush());
  EXPECT_EQ(producer.outbox->snapshot().stopped_keys, 100'000);
  EXPECT_THAT(message_of([&] { producer.send("x", "new"); }), HasSubstr("every key is stopped"));
  producer.outbox->resume_all();
  EXPECT_TRUE(producer.try_send("x", "new"));
}

TEST_F(Outcomes, TheBudgetRefusesWhenFullAndSaysWhenThereIsRoom) {
  constexpr size_t budget = 1 << 20;
  SimulatedProducer producer(cloud, {.linger = 1min, .memory_bytes = budget});
  const std::string data(1000, 'x');
  std::string key;
  while (producer.try_send(data, key = new_key())) {
  }
  EXPECT_NEAR(static_cast<double>(producer.outbox->snapshot().memory_bytes), budget, 5000);
  bool has_room = false;
  producer.outbox->when_room(key, [&] { has_room = true; });
  EXPECT_FALSE(has_room);
  EXPECT_TRUE(cloud.world.run_until([&] { return has_room; }, 100ms)) << "a full budget must end the linger";
  EXPECT_TRUE(producer.try_send(data, key));
}

TEST_F(Outcomes, ACallbackThatWouldWaitForItselfThrows) {
  SimulatedProducer producer(cloud);
  std::string message;
  producer.send("x").when_ready([&](const Delivery&) { message = message_of([&] { producer.send("y").get(); }); });
  ASSERT_TRUE(producer.flush());
  EXPECT_THAT(message, HasSubstr("would wait for that producer"));
}

TEST_F(Outcomes, ALongChainIsFreedWithoutRecursion) {
  SimulatedProducer producer(cloud, {.memory_bytes = size_t{1} << 30});
  for (int count = 0; count < 300'000; ++count) producer.send("", "a");
  cloud.world.run_for(20ms);
  EXPECT_GT(producer.outbox->snapshot().records_waiting, 299'000);
}

}  // namespace
}  // namespace tailrace::simulation
