#include "aws/cql/authentication.hpp"

#include <memory>
#include <mutex>

#include <fmt/format.h>

#include "aws/cql/wire.hpp"
#include "base/bytes.hpp"
#include "base/runtime/sigv4.hpp"
#include "base/runtime/url.hpp"

namespace tailrace::cql {
namespace {

/// The Access is resolved once. Resolving it for each connection would choose the source of credentials anew, and so
/// take another identity while a credentials file is being rewritten.
struct LazyAccess {
  std::function<aws::Access()> resolve;
  std::mutex mutex{};
  std::optional<aws::Access> resolved{};
};

Task<std::string> sign(Runtime& runtime, std::shared_ptr<LazyAccess> access, std::string challenge) {
  auto identify = [access] {
    const std::scoped_lock lock(access->mutex);
    if (!access->resolved) access->resolved = access->resolve();
    return std::pair(access->resolved->credentials(), access->resolved->region);
  };
  const auto identity = co_await runtime.offload(Pool::blocking_io, std::move(identify));
  co_return sigv4_answer(challenge, identity.first, identity.second, runtime.wall_time());
}

}  // namespace

Authentication password_authentication(std::string_view username, std::string_view password) {
  return {.first_token = fmt::format("{0}{1}{0}{2}", '\0', username, password),
          .remedy = "check the user name and the password"};
}

Authentication sigv4_authentication(Runtime& runtime, std::function<aws::Access()> access) {
  return {.first_token = std::string("SigV4\0\0", 7),
          .answer = [&runtime, lazy = std::make_shared<LazyAccess>(std::move(access))](
                        std::string challenge) { return sign(runtime, lazy, std::move(challenge)); },
          .remedy = "check the AWS credentials and the region, or give a user name and a password"};
}

std::string sigv4_answer(std::string_view challenge, const aws::Credentials& credentials, std::string_view region,
                         WallTime time) {
  constexpr std::string_view label = "nonce=";
  if (!challenge.contains(label)) malformed("a SigV4 challenge without a nonce");
  challenge.remove_prefix(challenge.find(label) + label.size());
  const std::string_view nonce = challenge.substr(0, challenge.find(','));

  const std::string moment = format_time(time);
  std::string day = moment.substr(0, moment.find('T'));
  std::erase(day, '-');
  SigningKey key(credentials.secret_key, day, region, "cassandra");
  const std::string request = fmt::format(
      "PUT\n/authenticate\n"
      "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={}%2F{}&X-Amz-Date={}&X-Amz-Expires=900\n"
      "host:cassandra\n\nhost\n{}",
      credentials.access_key, url_escaped(key.scope()), url_escaped(moment), sha256(nonce));
  return fmt::format("signature={},access_key={},amzdate={}{}{}", key.signature(moment, request),
                     credentials.access_key, moment,
                     credentials.session_token.empty() ? "" : ",session_token=", credentials.session_token);
}

}  // namespace tailrace::cql
