#include "s3/bucket.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "simulation/cloud.hpp"

namespace tailrace::s3 {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

/// S3 under its real host names, in the simulated network. It gives the replies in order, and repeats the last.
struct ScriptedBucket : testing::Test {
  ScriptedBucket() {
    cloud.network.other_hosts = [this](const HttpRequest& request) {
      urls.push_back(request.url);
      return HttpResponse{
          .status = 200, .headers = {{"etag", "e"}}, .body = replies.at(std::min(urls.size(), replies.size()) - 1)};
    };
  }

  std::vector<std::string> replies{""};
  std::vector<std::string> urls;
  simulation::Cloud cloud{1};
  simulation::Process process = cloud.process("client");
  aws::Client client{
      process, {.region = "eu-west-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }}, aws::s3};
  Bucket bucket{client, "big"};
};

TEST_F(ScriptedBucket, IsNamedInTheHostUnlessItHasADot) {
  process.run(bucket.put("a b/c:d", ""));
  Bucket dotted(client, "big.one");
  process.run(dotted.remove("a"));
  EXPECT_THAT(urls, ElementsAre("https://big.s3.eu-west-1.amazonaws.com/a%20b/c%3Ad",
                                "https://s3.eu-west-1.amazonaws.com/big.one/a"));
}

TEST_F(ScriptedBucket, ListsEveryPageOfObjects) {
  replies = {
      "<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>p/1</Key><Size>7</Size></Contents>"
      "<NextContinuationToken>a+b/=</NextContinuationToken></ListBucketResult>",
      "<ListBucketResult><Contents><Key>p/2&amp;</Key></Contents></ListBucketResult>"};
  EXPECT_THAT(process.run(bucket.list("p/")), ElementsAre(s3::Object{"p/1", 7}, s3::Object{"p/2&", 0}));
  EXPECT_THAT(urls, ElementsAre("https://big.s3.eu-west-1.amazonaws.com/?list-type=2&prefix=p%2F",
                                EndsWith("/?continuation-token=a%2Bb%2F%3D&list-type=2&prefix=p%2F")));
}

TEST_F(ScriptedBucket, ListsEveryPageOfUploads) {
  replies = {
      "<ListMultipartUploadsResult><IsTruncated>true</IsTruncated><NextKeyMarker>o/1</NextKeyMarker>"
      "<NextUploadIdMarker>u1</NextUploadIdMarker><Upload><Key>o/1</Key><UploadId>u1</UploadId></Upload>"
      "</ListMultipartUploadsResult>",
      "<ListMultipartUploadsResult><Upload><Key>p/2</Key><UploadId>u2</UploadId></Upload>"
      "</ListMultipartUploadsResult>"};
  EXPECT_THAT(process.run(bucket.list_uploads("p/")), ElementsAre(testing::FieldsAre("p/2", "u2")));
  EXPECT_THAT(urls.at(1), EndsWith("?key-marker=o%2F1&upload-id-marker=u1&uploads="));
}

TEST_F(ScriptedBucket, AnErrorUnderStatus200DoesNotCompleteAnUpload) {
  replies = {"<Error><Code>InternalError</Code></Error>", "<CompleteMultipartUploadResult/>"};
  const auto complete = [&] { return process.run(bucket.complete_upload({"a", "u"}, {"etag"})); };
  EXPECT_TRUE(complete());
  EXPECT_EQ(urls.size(), 2);
  replies.pop_back();
  EXPECT_THAT(complete, testing::ThrowsMessage<Error>(testing::HasSubstr("InternalError")));
}

}  // namespace
}  // namespace tailrace::s3
