// Nothing is ended, deleted or skipped on the word of one reply.

#include "source/kinesis/aggregate.hpp"
#include "unit/consumer/one_stream.hpp"

namespace tailrace::consumer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class OddReplies : public OneStream {
 protected:
  void split(size_t shard) { stream.split(shard, cloud.world.wall_time()); }
  void replace_stream_in_an_outage() {
    cloud.network.choose_fault = [](const simulation::Call& call) {
      return call.service == "Kinesis" ? simulation::Fault::unreachable : simulation::Fault::none;
    };
    cloud.network.stream_fault_chance = 1;
    wait(2s);
    cloud.kinesis.delete_stream("orders");
    cloud.kinesis.create_stream("orders", 1);
    for (const char* data : {"new 1", "new 2", "new 3"}) put(data);
    wait(3s);
    cloud.network.choose_fault = nullptr;
    cloud.network.stream_fault_chance = 0;
  }
};

TEST_P(OddReplies, DoNotEndAChildThatIsNeitherFoundNorListed) {
  start();
  wait(20s);
  cloud.network.choose_fault = [&](const simulation::Call& call) {
    if (call.service == "Kinesis" && call.request.body.contains(simulation::shard_id(1))) {
      cloud.kinesis.not_found_chance = 1;
      cloud.kinesis.listing_lag = 1h;
    }
    return simulation::Fault::none;
  };
  split(0);
  put("in a child");
  wait(1min);
  EXPECT_EQ(checkpoint(1), "TRIM_HORIZON");
  EXPECT_THAT(log, Contains(HasSubstr("Kinesis does not know the shard yet")));

  cloud.network.choose_fault = nullptr;
  cloud.kinesis.not_found_chance = 0;
  cloud.kinesis.listing_lag = {};
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("in a child"));
}

TEST_P(OddReplies, DoNotKeepAPlainReaderFromTheChildren) {
  config.application = "";
  start();
  wait(20s);
  cloud.kinesis.listing_lag = 15s;
  split(0);
  put("in a child");
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("in a child"));
}

TEST_P(OddReplies, DoNotEndAClosedShardBeforeItsLastRecord) {
  put("in the parent");
  split(0);
  put("in a child");
  cloud.kinesis.false_end_chance = 1;
  start();
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("in the parent", "in a child"));
}

TEST_P(OddReplies, DoNotBringBackAParentThatAnOldListingShows) {
  config.settings.cleanup_interval = 1s;
  put("in the parent");
  split(0);
  for (const size_t shard : stream.open_shards())
    stream.put(stream.shards[shard], "child", "data", cloud.world.wall_time());
  start();
  wait(1min);
  ASSERT_EQ(checkpoint(0), "no lease");
  workers.clear();
  cloud.kinesis.listing_lag = 1h;
  start();
  wait(2min);
  EXPECT_THAT(delivered["key"], ElementsAre("in the parent"));
}

TEST_P(OddReplies, ThatAnotherWorkerBelievedAreRepairedByTheLeader) {
  put("before");
  start();
  wait(20s);
  overwrite_checkpoint("SHARD_END");
  wait(5s);
  put("after");
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("before", "after"));
  EXPECT_THAT(log, Contains(HasSubstr("was marked finished, but the shard is open")).Times(1));

  // A leader that never saw the checkpoint has the whole shard read again.
  workers.clear();
  overwrite_checkpoint("SHARD_END");
  start();
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("before", "after", "before", "after"));
}

TEST_P(OddReplies, DoNotHideThatTheStreamWasReplaced) {
  put("old");
  start();
  wait(20s);
  const std::string before = checkpoint();
  EXPECT_THAT(
      [&] {
        replace_stream_in_an_outage();
        wait(1min);
      },
      testing::ThrowsMessage<Error>(HasSubstr("stream 'orders' was deleted, and made again")));
  EXPECT_THAT(delivered["key"], ElementsAre("old"));
  EXPECT_EQ(checkpoint(), before);
}

TEST_P(OddReplies, DoNotHideThatOneOfManyStreamsWasReplaced) {
  cloud.kinesis.create_stream("refunds", 1);
  config.stream = "";
  config.streams = {{"orders"}, {"refunds"}};
  put("old");
  start();
  wait(20s);
  replace_stream_in_an_outage();
  cloud.kinesis.put("refunds", "refund", "goes on");
  wait(3min);
  EXPECT_THAT(delivered["key"], ElementsAre("old"));
  EXPECT_THAT(delivered["refund"], ElementsAre("goes on"));
  EXPECT_THAT(log, Contains(HasSubstr("stream 'orders' was deleted, and made again")));
}

INSTANTIATE_TEST_SUITE_P(By, OddReplies, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out), mode_name);

using AutoStream = OneStream;

TEST_P(AutoStream, HasEveryAggregateDeliveredCountedAndLoggedOnceAShard) {
  stream.split(0, cloud.world.wall_time());
  stream.auto_distribution = true;
  size_t misrouted = 0;
  for (int count = 0; count < 50; ++count) {
    for (const kinesis::Entry& entry :
         {kinesis::Entry{"a", "1"}, {"b", "2"}}) {  // Their hashes are in different halves.
      kinesis::AggregateBuilder aggregate;
      aggregate.add(entry);
      const size_t shard = cloud.kinesis.put("orders", "", aggregate.finish()).shard;
      if (shard != stream.shard_for(simulation::hash_of(entry.partition_key)).number) ++misrouted;
    }
  }
  cloud.kinesis.put("orders", "", "without a key");
  cloud.kinesis.records_per_event = 5;
  config.settings.max_records = 5;
  start();
  wait(1min);
  EXPECT_EQ(delivered["a"].size(), 50);
  EXPECT_EQ(delivered["b"].size(), 50);
  EXPECT_THAT(delivered[""], ElementsAre("without a key"));
  EXPECT_EQ(config.published->counters.read().aggregates_misrouted, misrouted);
  EXPECT_THAT(log, Contains(HasSubstr("holds aggregates with keys of other shards")).Times(2));
}

INSTANTIATE_TEST_SUITE_P(By, AutoStream, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out), mode_name);

}  // namespace
}  // namespace tailrace::consumer
