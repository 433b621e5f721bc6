// The one table of IAM permissions. It makes a job's policy, the list of what `doctor` tries, and the manual's page.
#pragma once

#include "admin/doctor/targets.hpp"

namespace tailrace::doctor {

struct Circumstances {
  const Job& job;
  const Survey& survey;
  const Resource& resource;
  /// Whether it counts as needed if that hangs on something which the survey could not see.
  bool in_doubt;
};

struct Permission {
  /// For the manual. Empty if it is as for the row above.
  std::string_view when;
  std::vector<std::string_view> actions;
  Target target;
  /// Whether a job that has such a resource needs this on it. Null for the rows of other commands.
  bool (*applies)(const Circumstances&) = nullptr;
};

struct PermissionGroup {
  std::string_view heading;
  std::vector<Permission> rows;
  /// A paragraph for under the table.
  std::string_view remarks{};
};

const std::vector<PermissionGroup>& permission_table();

/// The page docs/permissions.md.
std::string permissions_page();

}  // namespace tailrace::doctor
