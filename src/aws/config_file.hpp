// The syntax of ~/.aws/config and ~/.aws/credentials, as the AWS CLI reads it.
//
// aws-c-sdkutils has a parser for these files, but it reads them otherwise. It misses keys in upper case or with a
// colon and profiles with a quoted name, refuses indented keys, and cuts a credential_process short at " ;" or " #".
// A profile whose keys were missed would leave us to sign as someone else.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::aws {

/// Values by their keys, which are in lower case. A value that begins with a line break holds nested settings.
using ConfigSection = std::map<std::string, std::string, std::less<>>;

struct NamedSection {
  /// All that is between the brackets.
  std::string header;
  ConfigSection values;
};

/// Null if `path` is not a regular file. Throws `Errc::io` if it is one and cannot be read, or is over 16 MiB.
std::optional<std::string> read_settings_file(const std::string& path);

/// In the file's order, and none if there is no file. If it is malformed, throws `Errc::invalid_argument` with the path
/// and the line's number, and never the line's text.
std::vector<NamedSection> read_config_file(const std::string& path);

/// Empty if there is none.
std::string value_of(const ConfigSection& section, std::string_view key);
/// The value of an indented `key = value` under `parent =`. Empty if there is none.
std::string nested_value(const ConfigSection& section, std::string_view parent, std::string_view key);

/// Splits at blanks and honours quotes and backslashes as a shell does, but expands nothing. Null if a quote is open.
std::optional<std::vector<std::string>> split_words(std::string_view text);

/// Replaces each `$NAME` and `${NAME}` that is set, and then a leading `~`.
std::string expand_path(std::string_view path);

}  // namespace tailrace::aws
