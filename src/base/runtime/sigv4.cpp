#include "base/runtime/sigv4.hpp"

#include <algorithm>

#include <fmt/chrono.h>

#include "base/text.hpp"

namespace tailrace {
namespace {

constexpr size_t day_characters = 8;

std::string timestamp_of(WallTime time) {
  return fmt::format("{:%Y%m%dT%H%M%SZ}", std::chrono::floor<std::chrono::seconds>(time));
}

std::string derive_key(std::string key, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) key = HmacSha256(key).of(part);
  return key;
}

/// Of a URL like `https://host:port/`. Empty if it has anything more, or a port that the Host header would leave out.
std::string_view plain_host_of(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos || !url.ends_with('/')) return {};
  const std::string_view host = url.substr(scheme_end + 3, url.size() - scheme_end - 4);
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= ':') || letter == '.' || letter == '-';
  };
  return std::ranges::all_of(host, is_plain) && !host.ends_with(":443") && !host.ends_with(":80") ? host : "";
}

}  // namespace

SigningKey::SigningKey(std::string_view secret_key, std::string_view day, std::string_view region,
                       std::string_view service)
    : scope_(fmt::format("{}/{}/{}/aws4_request", day, region, service)),
      hmac_(derive_key(fmt::format("AWS4{}", secret_key), {day, region, service, "aws4_request"})) {}

std::string SigningKey::signature(std::string_view timestamp, std::string_view canonical_request) {
  return to_hex(hmac_.of(fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, scope_, sha256(canonical_request))));
}

HttpHeaders headers_to_sign(const Signing& signing) {
  HttpHeaders headers{{"X-Amz-Date", timestamp_of(signing.time)}};
  if (!signing.session_token.empty()) headers.emplace_back("X-Amz-Security-Token", signing.session_token);
  return headers;
}

bool Signer::can_sign(const HttpRequest& request) {
  // A value with a space or with nothing in it would first have to be put in its canonical form.
  const auto is_canonical = [](std::string_view value) {
    return !value.empty() && !value.contains(' ') && !value.contains('\t');
  };
  const auto names_operation = [](const auto& header) { return header.first == "X-Amz-Target"; };
  return request.signing && request.method == "POST" && !plain_host_of(request.url).empty() &&
         std::ranges::any_of(request.headers, names_operation) &&
         std::ranges::all_of(request.headers, is_canonical, &HttpHeaders::value_type::second) &&
         (request.signing->session_token.empty() || is_canonical(request.signing->session_token));
}

void Signer::sign(HttpRequest& request) {
  const Signing& signing = request.signing.value();
  HttpHeaders added = headers_to_sign(signing);
  const std::string timestamp = added.front().second;
  HttpHeaders& headers = request.headers;
  headers.reserve(headers.size() + added.size() + 2);
  std::ranges::move(added, std::back_inserter(headers));
  headers.emplace_back("Host", plain_host_of(request.url));

  std::vector<std::pair<std::string, std::string_view>> sorted;
  sorted.reserve(headers.size());
  for (const auto& [name, value] : headers) sorted.emplace_back(to_lower(name), value);
  std::ranges::sort(sorted);
  std::string canonical = "POST\n/\n\n";
  std::string names;
  canonical.reserve(400 + signing.session_token.size());
  for (const auto& [name, value] : sorted) {
    canonical.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  canonical.append("\n").append(names).append("\n").append(sha256(request.body));

  SigningKey& key = key_for(signing, std::string_view(timestamp).substr(0, day_characters));
  headers.emplace_back("Authorization",
                       fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                   signing.access_key, key.scope(), names, key.signature(timestamp, canonical)));
}

SigningKey& Signer::key_for(const Signing& signing, std::string_view day) {
  const std::pair place(signing.service, signing.region);
  auto cached = keys_.find(place);
  if (cached == keys_.end() || cached->second.secret_key != signing.secret_key || cached->second.day != day) {
    CachedKey fresh{signing.secret_key, std::string(day), {signing.secret_key, day, signing.region, signing.service}};
    cached = keys_.insert_or_assign(place, std::move(fresh)).first;
  }
  return cached->second.key;
}

}  // namespace tailrace
