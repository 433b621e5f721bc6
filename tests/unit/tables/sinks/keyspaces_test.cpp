#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tables/sinks/keyspaces/record_row.hpp"

namespace tailrace::sinks {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct KeyspacesRow : testing::Test {
  Route route(std::string_view columns, std::string_view data, bool is_keyspaces = true) {
    const cql::Table table = cql::parse_table(fmt::format("CREATE TABLE t ({})", columns));
    RowEncoder encoder(std::make_shared<RowMapping>(cql::LiveTable{table, is_keyspaces}, options));
    const Record record({.data = data, .arrival_time = arrival_time});
    encoder.encode({group, &record});
    unused = encoder.unused_fields();
    return encoder.route();
  }

  KeyspacesSinkOptions options;
  std::shared_ptr<RecordGroup> group = std::make_shared<RecordGroup>();
  Timestamp arrival_time{};
  std::vector<std::string> unused;
};

TEST_F(KeyspacesRow, ANameMayDifferInSpellingAndANestedFieldMustBeNamed) {
  constexpr std::string_view columns = "device_id int PRIMARY KEY";
  EXPECT_EQ(route(columns, R"({"deviceId": 7.0, "extra": 1})").partition, "7");
  EXPECT_THAT(unused, testing::ElementsAre("extra"));
  EXPECT_EQ(route(columns, R"({"device": {"id": "7"}})").partition, "7");
  EXPECT_TRUE(unused.empty());
  EXPECT_THAT([&] { route(columns, R"({"deviceId": 7, "DeviceID": 8})"); }, ThrowsMessage<Error>(HasSubstr("both")));
  constexpr std::string_view nested = R"({"owner": {"device_id": 7, "age": 1}})";
  EXPECT_THAT([&] { route(columns, nested); }, ThrowsMessage<Error>(HasSubstr("--column device_id=owner.device_id")));
  options.columns = {{"device_id", "owner.device_id"}};
  EXPECT_EQ(route(columns, nested).partition, "7");
  EXPECT_THAT(unused, testing::ElementsAre("owner.age"));
}

TEST_F(KeyspacesRow, ARecordWithoutAPartitionKeyHasNoValueForIt) {
  options.columns = {{"c", "@partitionKey"}};
  EXPECT_THAT([&] { route("k int, c text, PRIMARY KEY (k, c)", R"({"k": 1})"); },
              ThrowsMessage<Error>(HasSubstr("no value for '@partitionKey'")));
  EXPECT_EQ(route("k int PRIMARY KEY, c text", R"({"k": 1})").coverage, "10");
}

TEST_F(KeyspacesRow, ARecordWithoutAnArrivalTimeArrivedWhenItWasSubmitted) {
  options.columns = {{"at", "@arrivalTime"}};
  group->submitted_at = from_epoch_millis(1'700'000'000'123);
  EXPECT_EQ(route("at bigint PRIMARY KEY", "{}").partition, "1700000000123");
  arrival_time = from_epoch_millis(1'600'000'000'456);
  EXPECT_EQ(route("at bigint PRIMARY KEY", "{}").partition, "1600000000456");
}

TEST_F(KeyspacesRow, ARefusalNamesTheMemberAtFault) {
  constexpr std::string_view columns = "k int PRIMARY KEY, sizes map<text, frozen<list<int>>>";
  for (const char* json : {R"({"k": 1, "sizes": {"a": [1], "b": [2, "x"]}})", R"({"k": 1, "sizes": {"b": [2, null]}})"})
    EXPECT_THAT([&] { route(columns, json); }, ThrowsMessage<Error>(HasSubstr("column 'sizes' at 'sizes.b[1]', ")));
}

TEST_F(KeyspacesRow, AKeyCanBeDerivedFromATimeAnElementOrATemplate) {
  constexpr std::string_view json = R"({"p": {"time": 1517363399650, "net": "uw"}, "xy": [-122.5, 46.25]})";
  const auto partition = [&](std::string_view type, const char* source) {
    options.columns = {{"k", source}};
    return route(fmt::format("k {} PRIMARY KEY", type), json).partition;
  };
  EXPECT_EQ(partition("date", "p.time"), "2018-01-31");
  EXPECT_EQ(partition("date", "p.time+1d"), "2018-02-01");
  EXPECT_EQ(partition("timestamp", "p.time|hour"), "2018-01-31T01:00:00.000Z");
  EXPECT_EQ(partition("double", "xy[1]"), "46.25");
  EXPECT_THAT(unused, testing::ElementsAre("p"));
  EXPECT_EQ(partition("text", "{p.net}#{p.time|month}"), "uw#2018-01");
  EXPECT_THAT(unused, testing::ElementsAre("xy"));
  EXPECT_EQ(partition("int", "@const:7"), "7");
  EXPECT_THAT([&] { partition("text", "{p.net}#{code}"); }, ThrowsMessage<Error>(HasSubstr("no value for 'code'")));
  EXPECT_THAT([&] { partition("frozen<list<int>>", "[{p.time}]"); }, ThrowsMessage<Error>(HasSubstr("cannot hold")));
}

TEST_F(KeyspacesRow, CostsWhatTheAdvisorSaysAndOnlyKeyspacesHasItsQuotas) {
  constexpr std::string_view columns = "k text PRIMARY KEY, v text";
  const auto row = [](size_t bytes) { return fmt::format(R"({{"k": "k", "v": "{}"}})", std::string(bytes, 'x')); };
  EXPECT_EQ(route(columns, row(1017)).units, 1);
  EXPECT_EQ(route(columns, row(1018)).units, 2);
  EXPECT_THAT([&] { route(columns, row(1 << 20)); }, ThrowsMessage<Error>(HasSubstr("1048576 are allowed")));
  EXPECT_EQ(route(columns, row(1 << 20), false).units, 1025);
}

TEST_F(KeyspacesRow, EachShardIsPacedAsAPartitionOfItsOwn) {
  options.sharding = {.shards = 200, .calculated_from = "city"};
  constexpr std::string_view columns = "k text, shard int, city text, PRIMARY KEY ((k, shard), city)";
  EXPECT_EQ(route(columns, R"({"k": "hot", "city": "München"})").partition, "hot, 197");
}

// Rows are stored by this rule, so no value here may change. They come from the tokens of Cassandra's Python driver.
TEST_F(KeyspacesRow, GetsTheSameShardInEveryRelease) {
  options.sharding = {.shards = 200, .calculated_from = "c"};
  const auto partition = [this](std::string_view type, std::string_view json) {
    const std::string columns = fmt::format("k int, shard int, c {}, PRIMARY KEY ((k, shard), c)", type);
    return route(columns, fmt::format(R"({{"k": 7, "c": {}}})", json)).partition;
  };
  EXPECT_EQ(partition("text", R"("München")"), "7, 197");
  EXPECT_EQ(partition("text", R"("a value that is longer than a block é")"), "7, 49");
  EXPECT_EQ(partition("int", "-1"), "7, 152");
  EXPECT_EQ(partition("bigint", "1000"), "7, 1");
  EXPECT_EQ(partition("uuid", R"("4327529f-b645-dd00-b883-ec39ae448bb8")"), "7, 105");
}

TEST(RandomWriteShard, IsThatOfTheRecordsPositionAsText) {
  const cql::Table table = cql::parse_table("CREATE TABLE t (k int, shard int, PRIMARY KEY ((k, shard)))");
  const write_shards::Rule rule({.shards = 10'000, .random = true}, table);
  const Record record(
      {.sequence_number = "49590338271490256608559692538361571095921575989136588898", .sub_sequence_number = 3});
  EXPECT_EQ(rule.shard_of_position(record), 2053);
}

TEST_F(KeyspacesRow, StaticColumnsKeepAWholePartitionInOrder) {
  for (const std::string kind : {"", "STATIC"}) {
    const std::string columns = fmt::format("k int, c int, s int {}, PRIMARY KEY (k, c)", kind);
    const Route first = route(columns, R"({"k": 1, "c": 1})");
    const Route second = route(columns, R"({"k": 1, "c": 2})");
    EXPECT_EQ(first.sequence == second.sequence, !kind.empty());
    EXPECT_EQ(first.coverage == second.coverage, kind.empty());
  }
}

TEST(KeyspacesUrl, NamesAHostAndATable) {
  const KeyspacesTable full = KeyspacesTable::from_url("Keyspaces://[::1]:9042/Shop/orders/");
  EXPECT_EQ(std::tie(full.host, full.port, full.keyspace, full.name), std::tuple("::1", 9042, "Shop", "orders"));
  EXPECT_EQ(KeyspacesTable::from_url("keyspaces://db.example/a/b").port, 9142);
  for (const char* url : {"keyspaces://", "keyspaces://db/a", "keyspaces://db:0/a/b", "keyspaces://db:70000/a/b",
                          "keyspaces://:1/a/b", "keyspaces://::1/a/b", "keyspaces://db/a/b?c", "cql://db/a/b"}) {
    EXPECT_THAT([&] { KeyspacesTable::from_url(url); }, ThrowsMessage<Error>(HasSubstr("does not name a table")));
  }
  EXPECT_THAT([] { KeyspacesTable::from_url("keyspaces://me:secret@db/a/b"); },
              ThrowsMessage<Error>(testing::Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace tailrace::sinks
