#include "base/secrets.hpp"

#include <vector>

#include <gtest/gtest.h>

#include "base/logger.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

TEST(Secrets, AreHiddenAndTheRestOfTheTextStays) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"in 'http://u:HUSH@127.0.0.1:99999': bad port", "in 'http://(hidden)@127.0.0.1:99999': bad port"},
      {"socks5://u:a/b@HU'SH@host and https://HUSH@other.", "socks5://(hidden)@host and https://(hidden)@other."},
      {"http://u:HU?SH@host", "http://(hidden)"},
      {"GET https://host/key?X-Amz-Signature=abc&x=HUSH failed", "GET https://host/key?(hidden) failed"},
      {"/key?X-Amz-Security-Token=HU%2FSH&X-Amz-Signature=abc&n=1",
       "/key?X-Amz-Security-Token=(hidden)&X-Amz-Signature=(hidden)&n=1"},
      {"'POST\n/\n\nhost:h\nx-amz-security-token:HU/+SH==\n\nhost;x-amz-security-token\nabc'",
       "'POST\n/\n\nhost:h\nx-amz-security-token:(hidden)\n\nhost;x-amz-security-token\nabc'"},
      {R"(host:h\nx-amz-security-token:HU\/SH\n\nhost)", R"(host:h\nx-amz-security-token:(hidden)\n\nhost)"},
      {"Credential=AKID/x, SignedHeaders=host, Signature=0abc",
       "Credential=AKID/x, SignedHeaders=host, Signature=(hidden)"},
      {"Proxy-Authorization: Basic SFVTSA==\r\nHost: h", "Proxy-Authorization: (hidden)\r\nHost: h"},
      {R"({"AccessKeyId": "AKID", "SecretAccessKey" : "HU SH", "SessionToken":"HUSH)",
       R"x({"AccessKeyId": "AKID", "SecretAccessKey" : "(hidden)", "SessionToken":"(hidden))x"},
      {"{'SessionToken': 'HUSH'}", "{'SessionToken': '(hidden)'}"},
      {"<SessionToken>HUSH</SessionToken><Expiration>", "<SessionToken>(hidden)</SessionToken><Expiration>"},
      {"aws_secret_access_key = HUSH\npassword=HUSH", "aws_secret_access_key = (hidden)\npassword=(hidden)"},
  };
  for (const auto& [text, shown] : cases) {
    EXPECT_EQ(without_secrets(text), shown);
    EXPECT_EQ(without_secrets(shown), shown) << "an error that quotes another is scrubbed twice";
  }
}

TEST(Secrets, OrdinaryMessagesAreUnchanged) {
  for (const char* text : {
           "",
           "://",
           "password=",
           "cannot reach Kinesis at http://127.0.0.1:1: Could not connect",
           "begin it with https:// or http://, and leave out spaces",
           "ExpiredToken: The security token included in the request is invalid",
           "IncompleteSignature: Signature expired: 20260101T000000Z",
           "arn:aws:sts::123456789012:assumed-role/ops/me@example.com is not authorized",
           "DynamoDB refused Scan on table 'refresh-token': AccessDeniedException",
           "took up the lease of 123456789012:card-authorization:1772366400:shardId-000000000000, at 1",
           "arn:aws:kinesis:eu-west-1:123456789012:stream/s/consumer/access-token:1772366400",
           "the server refused the password: Bad credentials",
       }) {
    EXPECT_EQ(without_secrets(text), text);
  }
}

TEST(Secrets, OneThatIsKnownIsHiddenWithoutANameAndWhenCutShort) {
  EXPECT_EQ(without_secrets("bad 0123456789abcdefgh, or 0123456789abc... in test", {"0123456789abcdefgh", "test", ""}),
            "bad (hidden), or (hidden)... in test");
}

TEST(Secrets, ReachNoPartOfAnErrorAndNoLog) {
  const Error error(Errc::io, "at http://u:HUSH@a", "try http://u:HUSH@b");
  EXPECT_STREQ(error.what(), "at http://(hidden)@a; try http://(hidden)@b");
  EXPECT_EQ(error.cause() + "; " + error.remedy(), error.what());

  std::string logged;
  Logger([&logged](LogLevel, std::string_view line) { logged = line; }).info("{}", "SessionToken=HUSH\nmore");
  EXPECT_EQ(logged, R"(SessionToken=(hidden)\x0amore)");
}

}  // namespace
}  // namespace tailrace
