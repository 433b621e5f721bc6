// The session of `aws login`. Refreshing it takes a DPoP proof, which is signed with the key in its cache file.
#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/x509.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/bytes.hpp"
#include "base/environment.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr auto login_margin = 5min;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void require_usable_key(bool usable) {
  if (!usable) throw Error(Errc::corrupt_data, "has no P-256 key in dpopKey");
}

std::string base64_for_urls(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string as_32_bytes(const BIGNUM* number) {
  std::array<unsigned char, 32> bytes{};
  require_usable_key(BN_bn2binpad(number, bytes.data(), bytes.size()) >= 0);
  return {bytes.begin(), bytes.end()};
}

/// As for the AWS CLI, what is between the PEM's first and last lines counts, and not the kind of key that they name.
Owned<EVP_PKEY> read_private_key(std::string_view pem) {
  std::string base64;
  for (const std::string_view line : split(pem, '\n')) {
    if (!line.starts_with("-----")) base64 += trim(line);
  }
  const std::string der = from_base64(base64).value_or("");
  const auto* start = reinterpret_cast<const unsigned char*>(der.data());
  Owned<EVP_PKEY> key(d2i_AutoPrivateKey(nullptr, &start, std::ssize(der)), EVP_PKEY_free);
  require_usable_key(key != nullptr);
  return key;
}

std::string public_coordinate(const EVP_PKEY& key, const char* name) {
  BIGNUM* number = nullptr;
  require_usable_key(EVP_PKEY_get_bn_param(&key, name, &number) == 1);
  const Owned<BIGNUM> owner(number, BN_free);
  return base64_for_urls(as_32_bytes(number));
}

/// OpenSSL gives a signature in DER, and ES256 wants its two numbers side by side.
std::string sign_es256(EVP_PKEY& key, const std::string& text) {
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, 128> der{};
  size_t size = der.size();
  require_usable_key(EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) == 1 &&
                     EVP_DigestSign(context.get(), der.data(), &size,
                                    reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1);
  const unsigned char* start = der.data();
  const Owned<ECDSA_SIG> signature(d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)), ECDSA_SIG_free);
  require_usable_key(signature != nullptr);
  return as_32_bytes(ECDSA_SIG_get0_r(signature.get())) + as_32_bytes(ECDSA_SIG_get0_s(signature.get()));
}

std::string new_proof_id() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error(Errc::io, "OpenSSL has no random numbers");
  const std::string hex = to_hex(std::string(bytes.begin(), bytes.end()));
  return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3), hex.substr(17, 3),
                     hex.substr(20));
}

/// The `DPoP` header of RFC 9449 for a POST to `url`: a signed token that proves that we hold this P-256 key.
/// Throws `Errc::corrupt_data` if it is not such a key in PEM.
std::string dpop_proof(std::string_view private_key, std::string_view url) {
  const Owned<EVP_PKEY> key = read_private_key(private_key);
  JsonWriter header;
  header.begin_object().member("typ", "dpop+jwt").member("alg", "ES256");
  header.key("jwk").begin_object().member("kty", "EC").member("crv", "P-256");
  header.member("x", public_coordinate(*key, OSSL_PKEY_PARAM_EC_PUB_X));
  header.member("y", public_coordinate(*key, OSSL_PKEY_PARAM_EC_PUB_Y)).end_object().end_object();
  JsonWriter claims;
  claims.begin_object().member("htm", "POST").member("htu", url).member("iat", epoch_millis(system_time()) / 1000);
  claims.member("jti", new_proof_id()).end_object();
  const std::string content = base64_for_urls(header.take()) + "." + base64_for_urls(claims.take());
  return content + "." + base64_for_urls(sign_es256(*key, content));
}

std::string login_failure(const Profile& profile) {
  return fmt::format("the profile '{}' gave no AWS credentials", profile.name());
}

std::string login_remedy(const Profile& profile) {
  return fmt::format("sign in with: aws login --profile {}", profile.name());
}

Credentials keys_in_login_token(Json token) {
  return {required_text(token, "accessKeyId"), required_text(token, "secretAccessKey"),
          required_text(token, "sessionToken"), required_time(token, "expiresAt"), optional_text(token, "accountId")};
}

/// Returns what the cache file should hold from now on.
std::string refresh_login(const Access& access, const Profile& profile, Json cached) {
  const std::string refresh_token = required_text(cached, "refreshToken");
  JsonWriter body;
  body.begin_object().member("clientId", required_text(cached, "clientId")).member("grantType", "refresh_token");
  body.member("refreshToken", refresh_token).end_object();
  const std::string path = "/v1/token";
  const std::string proof =
      dpop_proof(required_text(cached, "dpopKey"), Endpoints(access, signin).resolve({}, "").url + path);
  Call call{
      .operation = "CreateOAuth2Token",
      .resource = "the session " + profile.value("login_session"),
      .http = {.url = path, .headers = {{"Content-Type", "application/json"}, {"DPoP", proof}}, .body = body.take()}};
  try {
    const JsonDocument reply = parse_object(call_service(access, signin, std::move(call)));
    std::map<std::string_view, std::string> keys{{"expiresAt", json_text(cache_time(expiry_in(reply.root())))}};
    for (const char* name : {"accessKeyId", "secretAccessKey", "sessionToken"})
      keys[name] = json_text(required_text(reply["accessToken"], name));
    return with_members(cached, {{"accessToken", with_members(cached["accessToken"], keys)},
                                 {"refreshToken", json_text(required_text(reply.root(), "refreshToken"))}});
  } catch (const Error& error) {
    throw source_failure(login_failure(profile) + ", since its session could not be refreshed", error, {refresh_token},
                         "allow signin:CreateOAuth2Token if that is not allowed, and " + login_remedy(profile));
  }
}

Credentials current_login(const Access& access, const Profile& profile) {
  const std::string folder = environment_variable("AWS_LOGIN_CACHE_DIRECTORY").value_or("~/.aws/login/cache");
  const std::string path = fmt::format("{}/{}.json", expand_path(folder), sha256(profile.value("login_session")));
  const std::optional<std::string> content = read_cache_file(path);
  if (!content)
    throw Error(Errc::no_credentials, login_failure(profile) + ", since nobody has signed in", login_remedy(profile));
  try {
    const JsonDocument cached = parse_object(*content);
    Credentials keys = keys_in_login_token(cached["accessToken"]);
    if (keys.expires > system_time() + login_margin) return keys;
    const std::string refreshed = refresh_login(access, profile, cached.root());
    save_cache_file(path, refreshed);
    return keys_in_login_token(parse_object(refreshed)["accessToken"]);
  } catch (const Error& error) {
    if (error.code() != Errc::corrupt_data) throw;
    throw Error(Errc::no_credentials, fmt::format("{}, since '{}' {}", login_failure(profile), path, error.cause()),
                login_remedy(profile));
  }
}

}  // namespace

Credentials login_credentials(const Access& access, const Profile& profile) {
  // The region is not among the inputs, so that clients in two regions cannot spend the same refresh token twice.
  Credentials keys =
      shared_fetch({"login", profile.value("login_session")}, [&] { return current_login(access, profile); });
  keys.origin = fmt::format("the profile '{}', by its 'aws login' session", profile.name());
  return keys;
}

}  // namespace tailrace::aws
