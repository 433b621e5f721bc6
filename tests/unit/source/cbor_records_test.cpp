#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "aws/cbor.hpp"
#include "base/bytes.hpp"
#include "simulation/world/cbor.hpp"
#include "source/kinesis/records_reply.hpp"

namespace tailrace::kinesis {
namespace {

using namespace std::string_literals;
using simulation::CborStyle;
using simulation::reply_to_cbor;

/// With every member that Kinesis sends, and some that it may send one day.
std::string full_reply(const std::vector<std::string>& payloads) {
  JsonWriter out;
  out.begin_object().key("Later").raw(R"({"a":[1,-2,2.5,true,null,{"b":"c"}]})").key("Records").begin_array();
  for (size_t index = 0; index < payloads.size(); ++index) {
    out.begin_object().member("SequenceNumber", std::string(55, '4') + std::to_string(index + 100));
    out.key("ApproximateArrivalTimestamp").raw("1441215410.867").key("Data").base64(payloads[index]);
    out.key("PartitionKey").raw(index % 3 == 0 ? "null" : R"("kéy")").key("Later").raw("[[]]");
    out.member("EncryptionType", index % 2 == 0 ? "KMS" : "NONE").end_object();
  }
  out.end_array().member("MillisBehindLatest", 86'400'000).member("NextShardIterator", std::string(300, 'i'));
  out.key("ChildShards").raw(R"([{"ShardId":"c","ParentShards":["p","q"],
                                  "HashKeyRange":{"StartingHashKey":"0","EndingHashKey":"5"}}])");
  return out.end_object().take();
}

auto contents_of(std::string body) {
  const RecordsReply reply = decode_records_reply(std::move(body), {});
  std::vector<std::tuple<std::string, std::string, std::string, int64_t, bool>> records;
  records.reserve(reply.records.size());
  for (const Record& each : reply.records) {
    records.emplace_back(each.data(), each.partition_key(), each.sequence_number(), epoch_millis(each.arrival_time()),
                         each.encrypted());
  }
  const Shard& child = reply.children.at(0);
  return std::tuple(records, reply.next_iterator, reply.lag.count(), reply.stored_bytes, child.id, child.parents);
}

CborStyle any_style() {
  return {.counted = *rc::gen::arbitrary<bool>(), .piece_bytes = *rc::gen::inRange<size_t>(0, 40)};
}

void expect_refusal(std::string body, const char* why) {
  EXPECT_THAT([&] { decode_records_reply(body, {}); }, testing::ThrowsMessage<Error>(testing::HasSubstr(why)));
}

RC_GTEST_PROP(CborRecords, AreTheSameAsInJson, (const std::vector<std::string>& payloads)) {
  const std::string json = full_reply(payloads);
  RC_ASSERT(contents_of(reply_to_cbor(json, any_style())) == contents_of(json));
}

RC_GTEST_PROP(CborRecords, AreRefusedIfCutShort, (const std::vector<std::string>& payloads)) {
  const std::string whole = reply_to_cbor(full_reply(payloads), any_style());
  RC_ASSERT_THROWS_AS(decode_records_reply(whole.substr(0, *rc::gen::inRange<size_t>(0, whole.size())), {}), Error);
}

TEST(CborRecords, HaveLengthsOfEverySize) {
  for (const size_t size : {0UL, 23UL, 24UL, 255UL, 256UL, 65'535UL, 65'536UL}) {
    const std::string data(size, '\xff');
    EXPECT_EQ(decode_records_reply(reply_to_cbor(full_reply({data})), {}).records.at(0).data(), data) << size;
  }
}

TEST(CborRecords, AreRefusedWhereTheyCouldBeMisread) {
  expect_refusal(reply_to_cbor(full_reply({"data"}), {.data_as_base64 = true}), "the wrong type");
  expect_refusal(reply_to_cbor(R"({"Records":[{"ApproximateArrivalTimestamp":1441215.410}]})"), "not in milliseconds");
  expect_refusal(reply_to_cbor(R"({"Records":[{"SequenceNumber":"1"}]})"), "without data");
  expect_refusal(reply_to_cbor(R"({"Records":[{"Data":""}]})"), "a bad sequence number");
  expect_refusal(reply_to_cbor(R"({"Records":null})"), "no Records");
  expect_refusal(reply_to_cbor(R"({"Records":[]})") + '\0', "after its end");
}

TEST(CborRecords, AreRefusedAtOnceIfTooDeepOrTooLong) {
  expect_refusal("\xa1\x61x" + std::string(1'000'000, '\x81'), "nested too deeply");
  expect_refusal("\xa1\x61x" + std::string(1'000'000, '\xc1'), "nested too deeply");
  for (const char head : {'\x5b', '\x7b', '\x9b', '\xbb'})
    expect_refusal("\xa1\x61x"s + head + std::string(8, '\xff'), "cut short");
}

// The examples are from appendix A of RFC 8949.
TEST(CborWriter, WritesEachNumberInItsShortestForm) {
  const std::map<int64_t, std::string> examples{{0, "00"},
                                                {23, "17"},
                                                {24, "1818"},
                                                {1000, "1903e8"},
                                                {1'000'000, "1a000f4240"},
                                                {-1, "20"},
                                                {-1000, "3903e7"},
                                                {1'000'000'000'000, "1b000000e8d4a51000"}};
  for (const auto& [number, hex] : examples) {
    std::string bytes = aws::CborWriter().value(number).take();
    EXPECT_EQ(to_hex(bytes), hex);
    EXPECT_EQ(aws::CborReader(bytes).integer(), number);
  }
}

}  // namespace
}  // namespace tailrace::kinesis
