// What no local server does, and so the contract tests cannot cover: quotas, expiry, staleness and bills.

#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "simulation/cloud.hpp"

namespace tailrace::simulation {
namespace {

class Fakes : public testing::Test {
 protected:
  Fakes() {
    cloud.kinesis.create_stream("orders", 2);
    cloud.dynamodb.call("CreateTable", R"({"TableName":"things","BillingMode":"PAY_PER_REQUEST",
        "AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],
        "KeySchema":[{"AttributeName":"id","KeyType":"HASH"}]})");
  }

  static std::string outcome(const std::function<void()>& call) {
    try {
      call();
      return "done";
    } catch (const Refusal& refusal) {
      return refusal.type;
    }
  }
  JsonDocument kinesis(std::string_view operation, const std::string& request) {
    return JsonDocument(cloud.kinesis.call(operation, JsonDocument(request).root(), "test"));
  }
  std::string iterator(std::string_view position = R"("TRIM_HORIZON")") {
    const auto request =
        R"({"StreamName":"orders","ShardId":"shardId-000000000000","ShardIteratorType":)" + std::string(position) + "}";
    return kinesis("GetShardIterator", request).root().dump();
  }
  std::string read(const std::string& request) {
    return outcome([&] { kinesis("GetRecords", request); });
  }
  void append(size_t bytes) {
    Stream& stream = cloud.kinesis.stream("orders");
    stream.put(stream.shards[0], "key", std::string(bytes, 'x'), cloud.world.wall_time());
  }
  void put(std::string_view holder) {
    cloud.dynamodb.call(
        "PutItem", R"({"TableName":"things","Item":{"id":{"S":"a"},"holder":{"S":")" + std::string(holder) + R"("}}})");
  }
  std::set<std::string> holders_seen(bool consistent) {
    const auto request =
        fmt::format(R"({{"TableName":"things","Key":{{"id":{{"S":"a"}}}},"ConsistentRead":{}}})", consistent);
    std::set<std::string> seen;
    for (int reads = 0; reads < 50; ++reads)
      seen.emplace(cloud.dynamodb.call("GetItem", request)["Item"]["holder"]["S"].text());
    return seen;
  }

  Cloud cloud;
};

constexpr std::string_view throttled = "ProvisionedThroughputExceededException";

TEST_F(Fakes, AShardServesFiveReadsASecond) {
  const std::string request = iterator();
  for (int reads = 0; reads < 5; ++reads) EXPECT_EQ(read(request), "done");
  EXPECT_EQ(read(request), throttled);
  cloud.world.run_for(1s);
  EXPECT_EQ(read(request), "done");
}

TEST_F(Fakes, AFullReplyBlocksTheShardForFiveSeconds) {
  append(size_t{10} << 20);
  const std::string request = iterator();
  EXPECT_EQ(read(request), "done");
  cloud.world.run_for(4999ms);
  EXPECT_EQ(read(request), throttled);
  cloud.world.run_for(1ms);
  EXPECT_EQ(read(request), "done");
}

TEST_F(Fakes, AnIteratorLastsFiveMinutes) {
  const std::string request = iterator();
  cloud.world.run_for(5min);
  EXPECT_EQ(read(request), "done");
  cloud.world.run_for(1ms);
  EXPECT_EQ(read(request), "ExpiredIteratorException");
}

TEST_F(Fakes, AnotherShardsSequenceNumberIsRefused) {
  const auto position = fmt::format(R"("AT_SEQUENCE_NUMBER","StartingSequenceNumber":"{}")", Sequence{1, 5}.text());
  EXPECT_EQ(outcome([&] { iterator(position); }), "InvalidArgumentException");
}

TEST_F(Fakes, RecordsAndClosedShardsPassOutOfRetention) {
  append(1);
  cloud.world.run_for(25h);
  EXPECT_THAT(kinesis("GetRecords", iterator())["Records"].elements(), testing::IsEmpty());
  cloud.kinesis.stream("orders").split(0, cloud.world.wall_time());
  cloud.world.run_for(25h);
  EXPECT_EQ(outcome([&] { iterator(); }), "ResourceNotFoundException");
  EXPECT_EQ(kinesis("ListShards", R"({"StreamName":"orders"})")["Shards"].elements().size(), 3);
}

TEST_F(Fakes, OnlyAnEventualReadIsStaleAndOnlyForTheLag) {
  cloud.dynamodb.read_lag = 2s;
  put("old");
  cloud.world.run_for(1min);
  put("new");
  cloud.world.run_for(1s);
  EXPECT_THAT(holders_seen(false), testing::ElementsAre("new", "old"));
  EXPECT_THAT(holders_seen(true), testing::ElementsAre("new"));
  cloud.world.run_for(1s);
  EXPECT_THAT(holders_seen(false), testing::ElementsAre("new"));
}

TEST_F(Fakes, AnAddedIndexBuildsAndThenLags) {
  cloud.dynamodb.index_build_time = 20min;
  cloud.dynamodb.index_lag = 5s;
  cloud.dynamodb.call("UpdateTable", R"({"TableName":"things",
      "AttributeDefinitions":[{"AttributeName":"holder","AttributeType":"S"}],
      "GlobalSecondaryIndexUpdates":[{"Create":{"IndexName":"by-holder","Projection":{"ProjectionType":"KEYS_ONLY"},
          "KeySchema":[{"AttributeName":"holder","KeyType":"HASH"}]}}]})");
  const auto count_old = [&] {
    return cloud.dynamodb
        .call("Query", R"({"TableName":"things","IndexName":"by-holder",
        "KeyConditionExpression":"holder = :h","ExpressionAttributeValues":{":h":{"S":"old"}}})")["Count"]
        .integer();
  };
  put("old");
  EXPECT_EQ(outcome(count_old), "ValidationException");
  cloud.world.run_for(20min);
  put("new");
  EXPECT_EQ(count_old(), 1);
  cloud.world.run_for(5s);
  EXPECT_EQ(count_old(), 0);
}

TEST_F(Fakes, WritesAreBilledByTheKibibyteAndEventualReadsAtHalfOfFour) {
  put(std::string(4097 - 9, 'x'));
  holders_seen(false);
  EXPECT_EQ(cloud.dynamodb.usage["operator"].write_units, 5);
  EXPECT_EQ(cloud.dynamodb.usage["operator"].read_units, 50);
}

}  // namespace
}  // namespace tailrace::simulation
