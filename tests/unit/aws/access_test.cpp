#include "aws/access.hpp"

#include <gmock/gmock.h>

#include "base/secrets.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

TEST(AwsAccess, ARegionCannotChangeTheHost) {
  EXPECT_EQ(checked_region("EU-West-1"), "eu-west-1");
  for (const char* bad : {"", "us east", "eu_west_1", "a.example", "a/b"})
    EXPECT_THROW(checked_region(bad), Error) << bad;
}

TEST(AwsAccess, AnEndpointIsShownWithoutItsPassword) {
  EXPECT_EQ(checked_endpoint("http://127.0.0.1:1/"), "http://127.0.0.1:1");
  EXPECT_EQ(url_without_secrets("http://me:hush@127.0.0.1:1"), "http://(hidden)@127.0.0.1:1");
  EXPECT_THAT([] { checked_endpoint("me:hush@127.0.0.1:1"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the endpoint '(hidden)@127.0.0.1:1' is not a URL")));
}

}  // namespace
}  // namespace tailrace::aws
