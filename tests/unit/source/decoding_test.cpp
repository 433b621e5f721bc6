#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/bytes.hpp"
#include "base/md5_lanes.hpp"
#include "base/time.hpp"
#include "source/kinesis/aggregate.hpp"
#include "source/kinesis/records_reply.hpp"
#include "tailrace/error.hpp"

namespace tailrace::kinesis {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using Texts = std::vector<std::string>;

std::string aggregate_of(const std::string& key, const Texts& payloads) {
  AggregateBuilder aggregate;
  for (const std::string& payload : payloads) aggregate.add({key, payload});
  return aggregate.finish();
}

std::string sealed(const std::string& message) {
  return "\xF3\x89\x9A\xC2" + message + std::string(md5(message).data(), 16);
}

std::string reply_with(const Texts& payloads) {
  JsonWriter out;
  out.begin_object().member("NextShardIterator", "next").member("MillisBehindLatest", 7).key("Records").begin_array();
  for (size_t index = 0; index < payloads.size(); ++index) {
    out.begin_object().member("SequenceNumber", std::to_string(10 + index)).member("PartitionKey", "outer");
    out.key("Data").base64(payloads[index]).end_object();
  }
  return out.end_array().end_object().take();
}

Texts data_of(const RecordsReply& reply) {
  Texts data;
  for (const Record& record : reply.records) data.emplace_back(record.data());
  return data;
}

Texts decoded(const Texts& payloads, const DecodeOptions& options = {}) {
  return data_of(decode_records_reply(reply_with(payloads), options));
}

TEST(Position, OrdersAsKclDoes) {
  const std::vector<Position> ascending{Position::at_timestamp(),
                                        Position::trim_horizon(),
                                        Position::latest(),
                                        Position("0"),
                                        Position("9"),
                                        Position("9", 1),
                                        Position("010"),
                                        Position(std::string(129, '9')),
                                        Position::shard_end()};
  for (size_t index = 1; index < ascending.size(); ++index) EXPECT_LT(ascending[index - 1], ascending[index]) << index;
  EXPECT_EQ(Position("SHARD_END", 5).sub_sequence_number(), 0);
  for (const char* text : {"", "-1", "12a", "latest"}) EXPECT_THROW(Position{text}, Error) << text;
}

TEST(HashKey, CoversExactly128Bits) {
  EXPECT_TRUE(source::parse_key("340282366920938463463374607431768211455") == ~HashKey{0});
  EXPECT_FALSE(source::parse_key("340282366920938463463374607431768211456"));
  EXPECT_EQ(fmt::format("{:032x}", hash_of("a")), "0cc175b9c0f1b6a831c399e269772661");
}

TEST(Md5OfEach, AgreesWithOpenSslAtEveryLengthAndCount) {
  std::string bytes;
  for (int index = 0; index < 300; ++index) bytes += static_cast<char>(index * 37);
  std::vector<std::string_view> messages;
  std::vector<Md5> expected;
  for (size_t index = 0; index <= 200; ++index) {
    messages.push_back(std::string_view(bytes).substr(index % 7, index * 67 % 201));
    expected.push_back(md5(messages.back()));
    for (int simd = 0; simd <= std::to_underlying(widest_simd()); ++simd)
      ASSERT_EQ(md5_of_each(messages, static_cast<Simd>(simd)), expected) << index << " with SIMD " << simd;
  }
}

TEST(Aggregate, AmongManyOnlyTheWrongOnesAreNotUnpacked) {
  Texts stored;
  Texts expected;
  for (size_t index = 0; index < 20; ++index) {
    expected.emplace_back(index * 9, 'x');
    stored.push_back(aggregate_of("a", Texts{expected.back()}));
    if (index % 3 != 0) continue;
    stored.back().back() ^= 1;
    expected.back() = stored.back();
  }
  EXPECT_EQ(decoded(stored), expected);
}

TEST(Aggregate, MatchesTheKplsBytes) {
  const std::string bytes = aggregate_of("a", Texts{"hi", "yo"});
  EXPECT_EQ(to_base64(bytes), "84mawgoBYRoGCAAaAmhpGgYIABoCeW/dClw9pYpQjpV8izE21j02");
  const RecordsReply reply = decode_records_reply(reply_with({bytes}), {});
  EXPECT_THAT(data_of(reply), ElementsAre("hi", "yo"));
  EXPECT_EQ(reply.records[1].position(), Position("10", 1));
  EXPECT_EQ(reply.records[1].partition_key(), "a");
}

TEST(Aggregate, AnythingInvalidIsDeliveredUntouched) {
  std::string wrong_digest = aggregate_of("a", Texts{"hi"});
  wrong_digest.back() ^= 1;
  const std::string good = "\n\1a\x1a\6\b\0\x1a\2hi"s;
  for (const std::string& bytes : {wrong_digest, sealed(good + "\x1a\x7f"), sealed(good + "\x1a\6\b\1\x1a\2yo"),
                                   sealed(good + "\x1a\2\b\0"s), sealed(good + "\x12\1x\x1a\b\b\0\x10\0\x1a\2yo"s)}) {
    const RecordsReply reply = decode_records_reply(reply_with({bytes}), {});
    EXPECT_THAT(data_of(reply), ElementsAre(bytes));
    EXPECT_EQ(reply.malformed.count, bytes == wrong_digest ? 0 : 1) << "without its digest, it is just a record";
  }
}

TEST(Aggregate, WithAKeyOutsideTheShardIsCountedAndDroppedOnlyOnRequest) {
  const std::string bytes = sealed("\n\1a\x12\0017\x1a\6\b\0\x1a\2hi\x1a\b\b\0\x10\0\x1a\2yo"s);
  const HashKey a = hash_of("a");
  for (const auto& [range, misrouted] : {std::pair(HashRange{7, a}, false), {{8, a}, true}, {{7, a - 1}, true}}) {
    for (const bool drop : {false, true}) {
      const RecordsReply reply =
          decode_records_reply(reply_with({bytes, "plain"}), {.shard_range = range, .drop_misrouted = drop});
      EXPECT_EQ(data_of(reply), (misrouted && drop ? Texts{"plain"} : Texts{"hi", "yo", "plain"}));
      EXPECT_EQ(reply.misrouted.count, misrouted ? 1 : 0);
    }
  }
}

TEST(Aggregate, ThatIsOddIsNotCountedAgainWhenReadingResumesInIt) {
  const std::string bytes = aggregate_of("a", Texts{"0", "1"});
  const RecordsReply reply =
      decode_records_reply(reply_with({bytes, bytes}), {.shard_range = {0, 1}, .after = Position("10", 0)});
  EXPECT_THAT(data_of(reply), ElementsAre("1", "0", "1"));
  EXPECT_EQ(reply.misrouted.count, 1);
  EXPECT_TRUE(reply.misrouted.description.contains("the first at 11:")) << reply.misrouted.description;
}

TEST(RecordsReply, ARecordNeedsNoPartitionKey) {
  const RecordsReply reply = decode_records_reply(
      R"({"Records":[{"Data":"YQ==","SequenceNumber":"1"},{"Data":"Yg==","PartitionKey":null,"SequenceNumber":"2"}]})",
      {});
  EXPECT_THAT(data_of(reply), ElementsAre("a", "b"));
  for (const Record& record : reply.records) EXPECT_EQ(record.partition_key(), "");
}

TEST(RecordsReply, ResumesInsideAnAggregate) {
  EXPECT_THAT(decoded({aggregate_of("a", Texts{"0", "1", "2"}), "next"}, {.after = Position("10", 1)}),
              ElementsAre("2", "next"));
}

TEST(RecordsReply, CutShortItNeitherEndsTheShardNorKeepsItsIterator) {
  const RecordsReply reply =
      decode_records_reply(reply_with({aggregate_of("a", Texts{"0", "1", "2"}), "next"}), {.max_records = 2});
  EXPECT_THAT(data_of(reply), ElementsAre("0", "1", "2"));
  EXPECT_EQ(reply.last_sequence_number, "10");
  EXPECT_EQ(reply.next_iterator, "");
  EXPECT_FALSE(reply.ends_shard);
}

TEST(RecordsReply, KeepsNoRoomForRecordsThatItDoesNotHave) {
  const std::string aggregate = aggregate_of("a", Texts(100, "x"));
  Texts one_then_plain(50, "plain");
  one_then_plain.front() = aggregate;
  for (const Texts& stored : {Texts(50, aggregate), one_then_plain}) {
    const RecordsReply reply = decode_records_reply(reply_with(stored), {.max_records = 1000});
    EXPECT_LE(reply.records.capacity(), reply.records.size() * 9 / 8);
  }
}

TEST(RecordsReply, ReadsEscapesExponentsNullsAndChildren) {
  const RecordsReply reply = decode_records_reply(
      R"({"Records": [ {"Data": "\/\/8=" , "PartitionKey":"\u00e9\"", "SequenceNumber":"1" ,"EncryptionType":null,
          "ApproximateArrivalTimestamp":1.441215410867E9}], "NextShardIterator":null, "ChildShards":[{"ShardId":"c",
          "ParentShards":["p","q"],"HashKeyRange":{"StartingHashKey":"0","EndingHashKey":"5"}}]})",
      {});
  EXPECT_THAT(data_of(reply), ElementsAre("\xFF\xFF"));
  EXPECT_EQ(reply.records[0].partition_key(), "é\"");
  EXPECT_EQ(epoch_millis(reply.records[0].arrival_time()), 1441215410867);
  EXPECT_TRUE(reply.ends_shard);
  EXPECT_THAT(reply.children.at(0).parents, ElementsAre("p", "q"));
}

TEST(RecordsReply, AReplyWithoutRecordsIsNoShardEnd) { EXPECT_THROW(decode_records_reply("{}", {}), Error); }

RC_GTEST_PROP(RecordsReply, AnyPayloadsComeBackPlainOrAggregated, (const Texts& payloads)) {
  RC_ASSERT(decoded(payloads) == payloads);
  RC_PRE(!payloads.empty());
  RC_ASSERT(decoded({aggregate_of("key", payloads)}) == payloads);
}

TEST(RecordsReply, FindsNothingInAnAggregateWithAKeyButNoRecords) {
  const RecordsReply reply = decode_records_reply(reply_with({sealed("\n\x01k")}), {});
  EXPECT_EQ(data_of(reply), Texts{});
  EXPECT_EQ(reply.malformed.count, 1);
}

RC_GTEST_PROP(RecordsReply, ATruncatedReplyIsRefused, (const Texts& payloads)) {
  const std::string whole = reply_with(payloads);
  RC_ASSERT_THROWS_AS(decode_records_reply(whole.substr(0, *rc::gen::inRange<size_t>(0, whole.size())), {}), Error);
}

}  // namespace
}  // namespace tailrace::kinesis
