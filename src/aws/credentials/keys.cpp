#include <fmt/format.h>

#include "aws/credentials/sources.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

Credentials keys_in(const ConfigSection& section, const std::string& origin) {
  // Quotes around a key of AWS's are a mistake, of which AWS would say only that the key is wrong. A local server takes
  // any text for a key, so other keys may have them.
  const std::string access_key = value_of(section, "aws_access_key_id");
  const bool is_for_aws = access_key.contains("AKIA") || access_key.contains("ASIA");
  const auto read = [&](std::string_view key, bool required) {
    std::string value = value_of(section, key);
    if (value.empty() && required) {
      throw Error(Errc::no_credentials, fmt::format("{} has no {}", origin, key),
                  "add it, or let whatever is writing the file finish");
    }
    if (value.contains(" #") || value.contains(" ;") || value.contains('\n')) {
      throw Error(Errc::no_credentials, fmt::format("{} has more text after its {}", origin, key),
                  "give a comment a line of its own, and indent all keys alike");
    }
    if (is_for_aws && (value.starts_with('"') || value.starts_with('\'')))
      throw Error(Errc::no_credentials, fmt::format("{} has quotes around its {}", origin, key), "take them out");
    return value;
  };
  Credentials keys{read("aws_access_key_id", true), read("aws_secret_access_key", true),
                   read("aws_security_token", false)};
  // A key that begins with ASIA is temporary and needs its token. Without one, the file is most likely half-written.
  if (keys.session_token.empty()) keys.session_token = read("aws_session_token", keys.access_key.starts_with("ASIA"));
  keys.account_id = read("aws_account_id", false);
  keys.origin = origin;
  return keys;
}

/// Its lines are `AWSAccessKeyId=...` and `AWSSecretKey=...`.
ConfigSection read_ec2_tools_file(const std::string& path) {
  const std::optional<std::string> text = read_settings_file(path);
  if (!text) {
    throw Error(Errc::no_credentials, fmt::format("AWS_CREDENTIAL_FILE names '{}', which is not a file", path),
                "correct the variable, or unset it");
  }
  ConfigSection section;
  for (const std::string_view line : split(*text, '\n')) {
    const std::string_view value = trim(line.substr(line.find('=') + 1));
    if (trim(line).starts_with("AWSAccessKeyId=")) section["aws_access_key_id"] = value;
    if (trim(line).starts_with("AWSSecretKey=")) section["aws_secret_access_key"] = value;
  }
  return section;
}

ConfigSection read_boto_file(const std::string& path) {
  for (NamedSection& section : read_config_file(path)) {
    if (section.header == "Credentials") return std::move(section.values);
  }
  return {};
}

}  // namespace

Credentials keys_in_environment() {
  const auto variable = [](const std::string& name) { return environment_variable(name).value_or(""); };
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}) {
    if (!variable(name).empty()) continue;
    throw Error(Errc::no_credentials, fmt::format("the environment lacks {}", name),
                "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  Credentials keys{.access_key = variable("AWS_ACCESS_KEY_ID"),
                   .secret_key = variable("AWS_SECRET_ACCESS_KEY"),
                   .session_token = environment_variable("AWS_SECURITY_TOKEN").value_or(variable("AWS_SESSION_TOKEN")),
                   .account_id = variable("AWS_ACCOUNT_ID"),
                   .origin = "the environment"};
  try {
    if (const auto expiry = environment_variable("AWS_CREDENTIAL_EXPIRATION")) keys.expires = parse_time(*expiry);
  } catch (const Error& error) {
    throw Error(Errc::no_credentials, "in AWS_CREDENTIAL_EXPIRATION, " + error.cause(), error.remedy());
  }
  return keys;
}

Credentials keys_in_credentials_file(const Profile& profile) {
  return keys_in(profile.in_credentials_file(),
                 fmt::format("the profile '{}' in '{}'", profile.name(), profile.credentials_path()));
}

Credentials keys_in_config_file(const Profile& profile) {
  return keys_in(profile.in_config_file(),
                 fmt::format("the profile '{}' in '{}'", profile.name(), profile.config_path()));
}

CredentialSource older_files_source() {
  std::vector<std::pair<std::string, ConfigSection (*)(const std::string&)>> files;
  if (const auto named = environment_variable("AWS_CREDENTIAL_FILE")) files.emplace_back(*named, read_ec2_tools_file);
  if (const auto named = environment_variable("BOTO_CONFIG")) {
    files.emplace_back(*named, read_boto_file);
  } else {
    files.emplace_back("/etc/boto.cfg", read_boto_file);
    files.emplace_back("~/.boto", read_boto_file);
  }
  for (const auto& [name, reader] : files) {
    const std::string path = expand_path(name);
    if (reader(path).contains("aws_access_key_id"))
      return [path, read = reader] { return keys_in(read(path), fmt::format("the file '{}'", path)); };
  }
  return nullptr;
}

}  // namespace tailrace::aws
