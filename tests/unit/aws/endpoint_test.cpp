// tests/system/aws/test_endpoints.py compares many more URLs with botocore's.
#include "aws/endpoint.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

TEST(PartitionOf, GoesByTheListedRegionsAndThenByTheirPatterns) {
  struct Case {
    const char* region;
    const char* name;
    const char* dns_suffix;
  };
  const std::vector<Case> cases{
      {"eu-west-1", "aws", "amazonaws.com"},
      {"cn-north-1", "aws-cn", "amazonaws.com.cn"},
      {"cn-future-9", "aws-cn", "amazonaws.com.cn"},
      {"us-gov-west-1", "aws-us-gov", "amazonaws.com"},
      {"eusc-de-east-1", "aws-eusc", "amazonaws.eu"},
      {"us-iso-east-1", "aws-iso", "c2s.ic.gov"},
      {"us-isob-east-1", "aws-iso-b", "sc2s.sgov.gov"},
      {"eu-isoe-west-1", "aws-iso-e", "cloud.adc-e.uk"},
      {"us-isof-south-1", "aws-iso-f", "csp.hci.ic.gov"},
      {"local", "aws", "amazonaws.com"},
      {"", "aws", "amazonaws.com"},
      {"a-name-that-is-longer-than-the-fifty-letters-that-the-engine-matches", "aws", "amazonaws.com"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(partition_of(c.region).name, c.name) << c.region;
    EXPECT_EQ(partition_of(c.region).dns_suffix, c.dns_suffix) << c.region;
  }
}

TEST(HasAwsDomain, KnowsEveryPartition) {
  for (const char* url : {"https://DynamoDB.eu-west-1.AmazonAWS.com:443/", "dynamodb.eusc-de-east-1.amazonaws.eu",
                          "https://dynamodb.us-iso-east-1.c2s.ic.gov", "cassandra.eu-west-1.api.aws",
                          "https://vpce-1.dynamodb.cn-north-1.vpce.amazonaws.com.cn"}) {
    EXPECT_TRUE(has_aws_domain(url)) << url;
  }
  for (const char* url : {"http://127.0.0.1:8000", "https://dynamodb.example.com", "notamazonaws.com"}) {
    EXPECT_FALSE(has_aws_domain(url)) << url;
  }
}

TEST(Endpoints, FollowTheAccountOfTheCredentials) {
  Endpoints endpoints({.region = "eu-west-1"}, dynamodb);
  EXPECT_EQ(endpoints.resolve({}, "").url, "https://dynamodb.eu-west-1.amazonaws.com");
  EXPECT_EQ(endpoints.resolve({}, "111122223333").url, "https://111122223333.ddb.eu-west-1.amazonaws.com");
  EXPECT_EQ(endpoints.resolve({}, "444455556666").url, "https://444455556666.ddb.eu-west-1.amazonaws.com");
}

TEST(Endpoints, ARefusalOfTheRulesNamesTheSettingToChange) {
  struct Case {
    Access access;
    Service service;
    Subject subject;
    const char* account;
    const char* message;
  };
  const std::vector<Case> cases{
      {{.region = "eu-west-1", .account_endpoints = AccountEndpoints::required},
       dynamodb,
       {},
       "",
       "DynamoDB has no endpoint in eu-west-1: .*no AccountID.*AWS_ACCOUNT_ID_ENDPOINT_MODE.*"},
      {{.region = "eu-west-1"}, dynamodb, {}, "evil.example/", ".*correct AWS_ACCOUNT_ID.*"},
      {{.region = "cn-north-1", .fips = true},
       s3,
       {"Bucket", "big"},
       "",
       "S3 has no endpoint for 'big' in cn-north-1: .*FIPS.*turn off AWS_USE_FIPS_ENDPOINT.*AWS_ENDPOINT_URL_S3"},
      {{.region = "local", .dual_stack = true}, dynamodb, {}, "", ".*turn off AWS_USE_DUALSTACK_ENDPOINT.*"},
      {{.region = "cn-north-1"},
       kinesis,
       {"StreamARN", "arn:aws:kinesis:cn-north-1:111122223333:stream/s"},
       "",
       ".*doesn't match with partition name: aws-cn.*check the ARN.*"},
      {{.region = "us-east-1"}, s3, {"Bucket", "big--use1-az4--x-s3"}, "", ".*not a directory bucket"},
  };
  for (const auto& c : cases) {
    Endpoints endpoints(c.access, c.service);
    EXPECT_THAT([&] { endpoints.resolve(c.subject, c.account); },
                testing::ThrowsMessage<Error>(testing::MatchesRegex(c.message)));
  }
}

TEST(Endpoints, ACustomOneIsUsedEvenWhereTheRulesWouldRefuseIt) {
  const std::string url = "https://dynamodb.eu-west-1.api.aws";
  Endpoints endpoints({.region = "eu-west-1",
                       .endpoints = {{"DYNAMODB", url}},
                       .fips = true,
                       .dual_stack = true,
                       .account_endpoints = AccountEndpoints::required},
                      dynamodb);
  EXPECT_THAT(endpoints.resolve({}, ""), testing::FieldsAre(url, "eu-west-1", "dynamodb"));
}

TEST(Endpoints, ABucketMovesOnlyToARegionOfOurPartition) {
  Endpoints endpoints({.region = "eu-west-1"}, s3);
  const Subject bucket{"Bucket", "big"};
  for (const char* named : {"", "evil.example", "evil.example/", "us-west-2@evil", "compute-1", "s3-us-west-2",
                            "US-WEST-2", "us-west-", "cn-north-1", "us-gov-west-1"}) {
    EXPECT_EQ(endpoints.relocate(bucket, named), Relocation::none) << named;
    EXPECT_EQ(endpoints.resolve(bucket, "").url, "https://big.s3.eu-west-1.amazonaws.com") << named;
  }
  EXPECT_EQ(endpoints.relocate(bucket, "us-west-2"), Relocation::moved);
  EXPECT_THAT(endpoints.resolve(bucket, ""),
              testing::FieldsAre("https://big.s3.us-west-2.amazonaws.com", "us-west-2", "s3"));
  EXPECT_EQ(endpoints.resolve({"Bucket", "other"}, "").signing_region, "eu-west-1");
}

}  // namespace
}  // namespace tailrace::aws
