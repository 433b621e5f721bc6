#include "base/secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace tailrace {
namespace {

constexpr std::string_view hidden = "(hidden)";
constexpr std::string_view blanks = " \t\r\n";
/// Anything shorter is a dummy for a local server, such as `test`, and also a part of ordinary names.
constexpr size_t shortest_secret = 12;

constexpr std::array secret_variables{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN",
                                      "TAILRACE_CQL_PASSWORD"};
constexpr std::array proxy_variables{"http_proxy", "https_proxy", "all_proxy",
                                     "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"};
/// The endings of names whose values are secret, in lower case and without `-` and `_`. A bare `token` is not among
/// them, because it would hide the message in `ExpiredToken: ...`.
constexpr std::array<std::string_view, 11> secret_names{
    "securitytoken",      "sessiontoken",    "identitytoken", "accesstoken",  "refreshtoken", "amzsignature",
    "authorizationtoken", "secretaccesskey", "secretkey",     "clientsecret", "authorization"};
/// These also occur in prose before a colon, so they count only before `=`, or as a member or an element.
constexpr std::array<std::string_view, 2> secret_words{"signature", "password"};

size_t after_scheme(std::string_view url) {
  const size_t separator = url.substr(0, url.find('@')).find("://");
  return separator == std::string_view::npos ? 0 : separator + 3;
}

/// Hides wherever `secret` begins, for as long as the text agrees with it, because a quotation may be cut short.
void hide_secret(std::string& text, std::string_view secret) {
  if (secret.size() < shortest_secret) return;
  const std::string_view start = secret.substr(0, shortest_secret);
  for (size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + hidden.size())) {
    const auto agreeing = std::ranges::mismatch(secret, std::string_view(text).substr(at)).in1 - secret.begin();
    text.replace(at, static_cast<size_t>(agreeing), hidden);
  }
}

/// libcurl quotes a proxy's URL when it cannot parse it, as with no scheme or with a space. `hide_in_urls` would not
/// recognise such a URL either, so this looks for the very text of its user and password.
void hide_proxy_login(std::string& text, std::string_view proxy) {
  const size_t at_sign = proxy.rfind('@');
  if (at_sign == std::string_view::npos) return;
  const std::string_view login = proxy.substr(0, at_sign + 1).substr(after_scheme(proxy));
  for (size_t at = text.find(login); login.size() > 1 && at != std::string::npos;
       at = text.find(login, at + hidden.size() + 1)) {
    text.replace(at, login.size() - 1, hidden);
  }
  hide_secret(text, login);
}

std::string hide_in_urls(std::string_view text) {
  std::string shown;
  for (size_t separator = text.find("://"); separator != std::string_view::npos; separator = text.find("://")) {
    size_t end = std::min(text.find_first_of(blanks, separator), text.size());
    // Punctuation at the end belongs to the sentence. This search cannot fail, since it stops at the slashes of `://`.
    end = text.substr(0, end).find_last_not_of("'\":;,.") + 1;
    shown += text.substr(0, separator);
    shown += url_without_secrets(text.substr(separator, end - separator));
    text.remove_prefix(end);
  }
  return shown += text;
}

/// The name that ends at `end`, spelled as in `secret_names`.
std::string name_before(std::string_view text, size_t end) {
  constexpr size_t longest = 32;
  std::string name;
  while (end > 0 && name.size() < longest) {
    const auto letter = static_cast<unsigned char>(text[--end]);
    if (letter == '-' || letter == '_') continue;
    if (std::isalpha(letter) == 0) break;
    name.insert(name.begin(), static_cast<char>(std::tolower(letter)));
  }
  return name;
}

/// Whether the `:`, `=` or `>` at `separator` comes between a secret's name and its value.
bool follows_secret_name(std::string_view text, size_t separator) {
  size_t end = separator;
  while (end > 0 && separator - end < 4 && std::string_view(" \"'\\").contains(text[end - 1])) --end;
  const std::string name = name_before(text, end);
  if (text[separator] == '>' && (end <= name.size() || text[end - name.size() - 1] != '<')) return false;
  // Messages put names in single quotes, as in "table 'secret-key': ...".
  if (text[separator] == ':' && end < separator && text[end] == '\'' && !text.substr(separator).starts_with(": '"))
    return false;
  // A stream's identifier and a consumer's ARN have a time after the name, as in `ACCOUNT:card-authorization:EPOCH`.
  const std::string_view rest = text.substr(separator + 1);
  if (text[separator] == ':' && end == separator && all_digits(rest.substr(0, rest.find_first_of(": ',;"))))
    return false;
  if (std::ranges::any_of(secret_names, [&name](std::string_view each) { return name.ends_with(each); })) return true;
  return std::ranges::contains(secret_words, name) && (text[separator] != ':' || end < separator);
}

/// The length of the value that begins the text. `opener` is the character before it.
size_t value_length(std::string_view text, char opener) {
  if (opener == '"' || opener == '\'') return std::min(text.find(opener), text.size());
  size_t length = 0;
  for (const std::string_view scheme : {"Basic ", "Bearer "}) {
    if (text.starts_with(scheme)) length = scheme.size();
  }
  // A backslash begins an escaped line break, except in JSON's way of writing a slash.
  while (length < text.size() &&
         (!std::string_view(" \t\r\n\"'&<,;\\").contains(text[length]) || text.substr(length).starts_with("\\/"))) {
    ++length;
  }
  return length;
}

void hide_named_values(std::string& text) {
  for (size_t at = text.find_first_of(":=>"); at != std::string::npos; at = text.find_first_of(":=>", at + 1)) {
    if (!follows_secret_name(text, at)) continue;
    const size_t start = text.find_first_not_of(" \"'\\", at + 1);
    if (start == std::string::npos) return;
    const size_t length = value_length(std::string_view(text).substr(start), text[start - 1]);
    if (length > 0) text.replace(start, length, hidden);
  }
}

}  // namespace

std::string url_without_secrets(std::string_view url) {
  const size_t user = after_scheme(url);
  std::string shown(url.substr(0, user));
  url.remove_prefix(user);
  // Both a password and a query may hold `@` and `?`. If a `?` comes before the last `@`, we cannot tell which of them
  // we have, and hide everything.
  const size_t at_sign = url.rfind('@');
  if (at_sign != std::string_view::npos) {
    shown += hidden;
    if (url.find('?') < at_sign) return shown;
    url.remove_prefix(at_sign);
  }
  const size_t query = url.find('?');
  shown += url.substr(0, query);
  if (query != std::string_view::npos) (shown += '?') += hidden;
  return shown;
}

std::string without_secrets(std::string_view text, std::initializer_list<std::string_view> known) {
  std::string shown(text);
  for (const std::string_view secret : known) hide_secret(shown, secret);
  for (const char* name : secret_variables) hide_secret(shown, environment_variable(name).value_or(""));
  for (const char* name : proxy_variables) hide_proxy_login(shown, environment_variable(name).value_or(""));
  shown = hide_in_urls(shown);
  hide_named_values(shown);
  return shown;
}

std::string without_long_tokens(std::string text) {
  constexpr size_t shortest_token = 32;
  constexpr std::string_view token_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-";
  for (size_t start = 0; (start = text.find_first_of(token_characters, start)) != std::string::npos;) {
    const size_t end = std::min(text.find_first_not_of(token_characters, start), text.size());
    const std::string run = text.substr(start, end - start);
    // Paths and URLs are long too, but seldom have capitals.
    const bool hide = run.size() >= shortest_token && to_lower(run) != run;
    if (hide) text.replace(start, run.size(), hidden);
    start = hide ? start + hidden.size() : end;
  }
  return text;
}

}  // namespace tailrace
