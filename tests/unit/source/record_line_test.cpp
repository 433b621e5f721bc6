#include "source/lines/record_line.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tailrace/error.hpp"
#include "tailrace/text.hpp"

namespace tailrace::source {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

RC_GTEST_PROP(RecordLine, IsReadAsItWasWritten,
              (const std::string& data, uint64_t number, uint32_t sub, uint32_t age)) {
  const std::string sequence_number = std::to_string(number);
  const WallTime arrival = from_epoch_millis(1'772'366'400'000 + age);
  const Record record({.data = data,
                       .partition_key = "é \"\n",
                       .sequence_number = sequence_number,
                       .arrival_time = arrival,
                       .sub_sequence_number = sub});
  const std::string text = format_record_line({.stream = "orders", .shard_id = "shardId-000000000003"}, record, data);
  RC_ASSERT(!text.contains('\n'));
  const RecordLine line = parse_record_line(text);
  RC_ASSERT(line.data == data);
  RC_ASSERT(line.partition_key == record.partition_key());
  RC_ASSERT(line.position == record.position());
  RC_ASSERT(line.arrival_time == arrival);
  RC_ASSERT(line.stream + line.shard_id == "ordersshardId-000000000003");
}

TEST(RecordLine, IsReadAsTheAwsCliPrintsARecord) {
  const RecordLine line = parse_record_line(
      R"({"SequenceNumber": "49590338271490256608559692538361571095921575989136588898", "Data": "YQ==",)"
      R"( "ApproximateArrivalTimestamp": "2026-03-01T13:00:00.250000+01:00", "PartitionKey": "k"})");
  EXPECT_EQ(line.data + line.partition_key, "ak");
  EXPECT_EQ(format_time(line.arrival_time.value()), "2026-03-01T12:00:00.250Z");
}

TEST(RecordLine, WithTwoSpellingsOfAMemberIsRefused) {
  EXPECT_THAT([] { parse_record_line(R"({"data": "YQ==", "Data": "Yg=="})"); },
              ThrowsMessage<Error>(HasSubstr("twice")));
}

}  // namespace
}  // namespace tailrace::source
