#include "aws/profile.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

using SectionsByName = std::map<std::string, ConfigSection, std::less<>>;

const ConfigSection& section_or_empty(const SectionsByName& sections, std::string_view name) {
  // Never destroyed, because a source may still be reading while the process exits.
  static const ConfigSection* const empty = new ConfigSection();
  const auto found = sections.find(name);
  return found == sections.end() ? *empty : found->second;
}

const ConfigSection& section_named_by(const Profile& profile, std::string_view key, std::string_view kind,
                                      const SectionsByName& sections) {
  const std::string name = profile.value(key);
  require_valid(
      !profile.has(key) || sections.contains(name),
      fmt::format("the profile '{}' names the {} section '{}', which does not exist", profile.name(), kind, name),
      fmt::format("add [{} {}] to '{}'", kind, name, profile.config_path()));
  return section_or_empty(sections, name);
}

}  // namespace

struct Profile::Files {
  Files() {
    for (NamedSection& section : sections_in(config_path)) add_config_section(std::move(section));
    merged = config;
    for (NamedSection& section : sections_in(credentials_path)) {
      for (const auto& [key, value] : section.values) merged[section.header][key] = value;
      merged.try_emplace(section.header);
      credentials[section.header] = std::move(section.values);
    }
  }

  std::vector<NamedSection> sections_in(const std::string& path) {
    try {
      return read_config_file(path);
    } catch (const Error& error) {
      if (error.code() != Errc::io) throw;
      unreadable = error;
      return {};
    }
  }

  void add_config_section(NamedSection section) {
    std::vector<std::string> words = split_words(section.header).value_or(std::vector<std::string>());
    if (section.header == "default") words = {"profile", "default"};
    if (words.size() != 2) return;
    if (section.header == "default" || section.header.starts_with("profile")) {
      config[words[1]] = std::move(section.values);
    } else if (section.header.starts_with("sso-session")) {
      sso_sessions[words[1]] = std::move(section.values);
    } else if (section.header.starts_with("services")) {
      services[words[1]] = std::move(section.values);
    }
  }

  std::string config_path = expand_path(environment_variable("AWS_CONFIG_FILE").value_or("~/.aws/config"));
  std::string credentials_path =
      expand_path(environment_variable("AWS_SHARED_CREDENTIALS_FILE").value_or("~/.aws/credentials"));
  SectionsByName config;
  SectionsByName credentials;
  SectionsByName merged;
  SectionsByName sso_sessions;
  SectionsByName services;
  std::optional<Error> unreadable;
};

Profile Profile::read(const std::string& name) {
  // Version 2 of the AWS CLI puts these two in this order. Version 1 and boto3 have the other.
  const std::string named =
      name.empty()
          ? environment_variable("AWS_PROFILE").value_or(environment_variable("AWS_DEFAULT_PROFILE").value_or(""))
          : name;
  Profile profile(std::make_shared<const Files>(), named.empty() ? "default" : named);
  if (named.empty() || profile.exists()) return profile;
  profile.require_readable_files();
  throw Error(Errc::invalid_argument,
              fmt::format("the AWS profile '{}' does not exist in '{}' or '{}'", named, profile.config_path(),
                          profile.credentials_path()),
              "list the profiles with: aws configure list-profiles");
}

Profile Profile::read_again() const {
  Profile profile(std::make_shared<const Files>(), name_);
  if (!files_->unreadable) profile.require_readable_files();
  return profile;
}

bool Profile::exists() const { return files_->merged.contains(name_); }

const ConfigSection& Profile::values() const { return section_or_empty(files_->merged, name_); }

const ConfigSection& Profile::in_config_file() const { return section_or_empty(files_->config, name_); }

const ConfigSection& Profile::in_credentials_file() const { return section_or_empty(files_->credentials, name_); }

const std::string& Profile::config_path() const { return files_->config_path; }

const std::string& Profile::credentials_path() const { return files_->credentials_path; }

std::string Profile::value(std::string_view key) const { return value_of(values(), key); }

std::string Profile::setting(const std::string& variable, std::string_view key) const {
  return environment_variable(variable).value_or(value(key));
}

bool Profile::is_on(const std::string& variable, std::string_view key) const {
  return to_lower(setting(variable, key)) == "true";
}

const ConfigSection& Profile::sso_session() const {
  return section_named_by(*this, "sso_session", "sso-session", files_->sso_sessions);
}

const ConfigSection& Profile::services() const {
  return section_named_by(*this, "services", "services", files_->services);
}

void Profile::require_readable_files() const {
  if (files_->unreadable) throw Error(*files_->unreadable);
}

}  // namespace tailrace::aws
