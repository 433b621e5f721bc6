// Errors and logs quote libraries, services and proxies, which quote what they were sent. Every Error and every log
// line goes through here, so no other code has to think of it.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tailrace {

/// Puts `(hidden)` for the user, password and query of each URL, for values under a name such as `SessionToken`, and
/// for the secrets in this process's environment. `known` are more, which may stand in the text without a name.
std::string without_secrets(std::string_view text, std::initializer_list<std::string_view> known = {});

/// For what the user's own code or program has said, which can hold secrets under names that we cannot know, as when a
/// script traces itself. Hides each run of 32 or more characters that could be a key.
std::string without_long_tokens(std::string text);

/// For text that was given as one URL, however malformed.
std::string url_without_secrets(std::string_view url);

}  // namespace tailrace
