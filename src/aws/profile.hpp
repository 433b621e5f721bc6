#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "aws/config_file.hpp"

namespace tailrace::aws {

/// One profile, as the config file and the credentials file were when they were read.
class Profile {
 public:
  /// Reads both files. An empty name means AWS_PROFILE, or else AWS_DEFAULT_PROFILE, or else `default`. Throws
  /// `Errc::invalid_argument` if a file is malformed, or if a profile was named and does not exist.
  static Profile read(const std::string& name);

  /// Another profile of the same reading. It need not exist.
  Profile other(std::string name) const { return {files_, std::move(name)}; }
  /// This profile as the files are now. It need not exist.
  Profile read_again() const;

  const std::string& name() const { return name_; }
  bool exists() const;

  /// Both files together. Where both have a key, the credentials file counts.
  const ConfigSection& values() const;
  const ConfigSection& in_config_file() const;
  const ConfigSection& in_credentials_file() const;
  const std::string& config_path() const;
  const std::string& credentials_path() const;

  bool has(std::string_view key) const { return values().contains(key); }
  /// Empty if there is none.
  std::string value(std::string_view key) const;
  /// The environment variable, or else the key. Empty if there is neither.
  std::string setting(const std::string& variable, std::string_view key) const;
  /// Whether that setting is `true`, in any letter case.
  bool is_on(const std::string& variable, std::string_view key) const;

  /// The section that the profile names in `sso_session`, or in `services`. Throws `Errc::invalid_argument` if there is
  /// no such section, and is empty if it names none.
  const ConfigSection& sso_session() const;
  const ConfigSection& services() const;

  /// A file that cannot be read counts as empty, as it does for the AWS CLI. This throws the reason, for callers who
  /// would otherwise conclude that the profile has nothing.
  void require_readable_files() const;

 private:
  struct Files;

  Profile(std::shared_ptr<const Files> files, std::string name) : files_(std::move(files)), name_(std::move(name)) {}

  std::shared_ptr<const Files> files_;
  std::string name_;
};

}  // namespace tailrace::aws
