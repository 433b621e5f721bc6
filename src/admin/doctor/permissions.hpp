// The one table of IAM permissions. It makes a job's policy, the list of what `doctor` tries, and the manual's page.
#pragma once

#include "admin/doctor/resources.hpp"

namespace tailrace::doctor {

/// What decides whether a permission is needed.
struct RuleInput {
  const Job& job;
  const Inventory& inventory;
  const Resource& resource;
  /// The answer to give when it depends on something that could not be looked up.
  bool if_unknown;
};

struct Permission {
  /// For the manual. Empty if it is as for the row above.
  std::string_view when;
  std::vector<std::string_view> actions;
  ResourceKind resource_kind;
  /// Whether a job that has such a resource needs this on it. Null for the rows of other commands.
  bool (*applies)(const RuleInput&) = nullptr;
};

struct PermissionGroup {
  std::string_view heading;
  std::vector<Permission> rows;
  /// A paragraph for under the table.
  std::string_view remarks{};
};

const std::vector<PermissionGroup>& permission_table();

}  // namespace tailrace::doctor
