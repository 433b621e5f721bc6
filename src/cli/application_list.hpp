#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/setting_flags.hpp"
#include "tailrace/account.hpp"

namespace tailrace::cli {

/// `APP...` or `--all`, for a command that works on several applications.
class ApplicationList {
 public:
  using Filter = std::function<bool(const admin::ApplicationSummary&)>;
  struct Found {
    std::vector<admin::ApplicationName> applications;
    /// Those of the region whose tables could not be told for certain.
    std::vector<admin::ApplicationSummary> in_doubt{};
  };

  Command& declare(Command& command);

  bool is_one() const { return !all_ && names_.size() == 1; }
  admin::Account account() const;
  /// Those named, or with `--all` those of the region that pass the filter.
  Found find(const Filter& is_wanted) const;
  admin::Application open(const admin::ApplicationName& application) const;

 private:
  std::vector<std::string> names_;
  bool all_ = false;
  SettingFlags settings_;
  AwsOptions aws_;
};

}  // namespace tailrace::cli
