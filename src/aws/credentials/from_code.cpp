#include <algorithm>
#include <atomic>
#include <memory>

#include <fmt/format.h>

#include "aws/client.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/require.hpp"
#include "base/secrets.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

/// A key that was read from a file often has the line break still on it. That must not get into a header, and AWS would
/// say only that the signature is wrong.
void check_keys(const Credentials& keys, Errc code, std::string_view subject) {
  if (keys.access_key.empty() || keys.secret_key.empty()) {
    throw Error(code, fmt::format("{} have no {}", subject, keys.access_key.empty() ? "access_key" : "secret_key"),
                "set both access_key and secret_key");
  }
  const auto is_blank_or_control = [](unsigned char byte) { return byte <= ' '; };
  if (std::ranges::any_of(keys.access_key + keys.secret_key + keys.session_token, is_blank_or_control)) {
    throw Error(code,
                fmt::format("{} have a space, a line break or a control character in a key or the token", subject),
                "take it out");
  }
}

void check_role(const Role& role) {
  // The text is not quoted, since it may be a key that was put in the wrong member.
  require_valid(role.arn.starts_with("arn:") && role.arn.contains(":role/"),
                "AwsOptions::role does not have the ARN of a role", "write it as arn:aws:iam::ACCOUNT:role/NAME");
  if (role.duration && (*role.duration < 15min || *role.duration > 12h)) {
    throw Error(Errc::invalid_argument, fmt::format("AwsOptions::role has a duration of {} s", role.duration->count()),
                "STS allows from 15 minutes to 12 hours");
  }
}

/// The user's callback, made to keep the contract of a CredentialSource. `shared_fetch` lets one thread in at a time.
class UserCallback {
 public:
  explicit UserCallback(AwsCredentialsCallback callback) : callback_(std::move(callback)) {}

  Credentials fetch() {
    return shared_fetch({"callback", std::to_string(id_)}, [this] {
      Credentials keys = call();
      check_keys(keys, Errc::no_credentials, "the credentials from AwsOptions::credentials_callback");
      if (keys.origin.empty()) keys.origin = "AwsOptions::credentials_callback";
      return latest_ = keys;
    });
  }

 private:
  Credentials call() const {
    try {
      return callback_();
    } catch (const Error& error) {
      throw failure(is_transient(error) ? error.code() : Errc::no_credentials, error.what());
    } catch (const std::exception& error) {
      throw failure(Errc::no_credentials, error.what());
    } catch (...) {
      throw failure(Errc::no_credentials, "it threw something that is not a std::exception");
    }
  }

  /// The message may quote whatever the callback was reading, with secrets under names that we cannot know.
  Error failure(Errc code, std::string_view message) const {
    const std::string shown =
        without_long_tokens(without_secrets(message, {latest_.secret_key, latest_.session_token}));
    return {code, "AwsOptions::credentials_callback failed: " + shown, "check where it gets its keys from"};
  }

  static inline constinit std::atomic<uint64_t> last_id = 0;

  AwsCredentialsCallback callback_;
  /// Not its address, which a later callback could be given while this one's keys are still being shared.
  uint64_t id_ = ++last_id;
  Credentials latest_;
};

}  // namespace

void check_credential_options(const AwsOptions& options) {
  require_valid(!options.credentials || !options.credentials_callback,
                "AwsOptions has both credentials and a credentials_callback", "set only one of them");
  if (options.credentials) check_keys(*options.credentials, Errc::invalid_argument, "AwsOptions::credentials");
  if (options.role) check_role(*options.role);
}

CredentialSource credentials_from_code(const AwsOptions& options) {
  // Sources are copied for each call. Sharing the callback lets one that is `mutable` keep its state.
  if (options.credentials_callback)
    return [callback = std::make_shared<UserCallback>(options.credentials_callback)] { return callback->fetch(); };
  if (!options.credentials) return nullptr;
  Credentials keys = *options.credentials;
  if (keys.origin.empty()) keys.origin = "AwsOptions::credentials";
  return [keys] { return keys; };
}

}  // namespace tailrace::aws
