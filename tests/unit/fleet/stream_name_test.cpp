#include <gtest/gtest.h>

#include "fleet/streams.hpp"

namespace tailrace::fleet {
namespace {

TEST(StreamName, ItsArnIsInThePartitionOfTheRegion) {
  const StreamName stream("111122223333:orders:1");
  EXPECT_EQ(stream.arn_in("eu-west-1"), "arn:aws:kinesis:eu-west-1:111122223333:stream/orders");
  EXPECT_EQ(stream.arn_in("eusc-de-east-1"), "arn:aws-eusc:kinesis:eusc-de-east-1:111122223333:stream/orders");
  EXPECT_EQ(stream.arn_in("us-isob-east-1"), "arn:aws-iso-b:kinesis:us-isob-east-1:111122223333:stream/orders");
}

}  // namespace
}  // namespace tailrace::fleet
