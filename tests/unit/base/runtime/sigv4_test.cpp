#include "base/runtime/sigv4.hpp"

#include <gtest/gtest.h>

namespace tailrace {
namespace {

HttpRequest call_to(std::string url) {
  return {.url = std::move(url),
          .headers = {{"Content-Type", "application/x-amz-json-1.1"}, {"X-Amz-Target", "Kinesis_20131202.ListShards"}},
          .body = "{}",
          .signing = Signing{"id", "secret", "", "eu-west-1", "kinesis", from_epoch_millis(1'767'225'599'000)}};
}

HttpHeaders signed_by(Signer& signer, HttpRequest request) {
  signer.sign(request);
  return request.headers;
}

TEST(Signer, LeavesToLibcurlWhateverNeedsACanonicalForm) {
  for (const char* url : {"https://kinesis.eu-west-1.amazonaws.com/", "http://127.0.0.1:4566/"})
    EXPECT_TRUE(Signer::can_sign(call_to(url))) << url;
  for (const char* url : {"https://host/prefix/", "https://host/?a=b/", "https://host:443/", "http://host:80/",
                          "https://HOST/", "https://user@host/", "http://[::1]:4566/", "host/", "https://"}) {
    EXPECT_FALSE(Signer::can_sign(call_to(url))) << url;
  }
  HttpRequest spaced = call_to("https://host/");
  spaced.signing->session_token = "pasted with a space ";
  EXPECT_FALSE(Signer::can_sign(spaced));
}

TEST(Signer, DoesNotKeepAKeyWhenItsSecretDayOrScopeChanges) {
  const std::vector<std::function<void(Signing&)>> changes{
      [](Signing& signing) { signing.secret_key = "rotated"; }, [](Signing& signing) { signing.time += 1s; },
      [](Signing& signing) { signing.region = "us-east-1"; }, [](Signing& signing) { signing.service = "dynamodb"; }};
  Signer used;
  HttpRequest request = call_to("https://host/");
  for (const auto& change : changes) {
    const HttpHeaders before = signed_by(used, request);
    change(*request.signing);
    Signer fresh;
    EXPECT_EQ(signed_by(used, request), signed_by(fresh, request));
    EXPECT_NE(signed_by(used, request), before);
  }
}

}  // namespace
}  // namespace tailrace
