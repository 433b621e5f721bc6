#include <gtest/gtest.h>

#include "source/kinesis/kinesis_source.hpp"

namespace tailrace::kinesis {
namespace {

TEST(StreamName, ItsArnIsInThePartitionOfTheRegion) {
  const source::StreamName stream("111122223333:orders:1");
  EXPECT_EQ(arn_of(stream, "eu-west-1"), "arn:aws:kinesis:eu-west-1:111122223333:stream/orders");
  EXPECT_EQ(arn_of(stream, "eusc-de-east-1"), "arn:aws-eusc:kinesis:eusc-de-east-1:111122223333:stream/orders");
  EXPECT_EQ(arn_of(stream, "us-isob-east-1"), "arn:aws-iso-b:kinesis:us-isob-east-1:111122223333:stream/orders");
}

}  // namespace
}  // namespace tailrace::kinesis
