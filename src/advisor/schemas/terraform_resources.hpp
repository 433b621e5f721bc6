#pragma once

#include <optional>

#include "advisor/schemas/node.hpp"
#include "base/json.hpp"

namespace tailrace::keys::schemas {

/// One instance of a managed resource.
struct TerraformResource {
  /// Such as `module.store.aws_dynamodb_table.this["orders"]`.
  std::string address;
  std::string type;
  Json values;
  /// Shaped like `values`, with true where a plan does not know the value yet.
  Json unknown{};
  /// The attributes that are sensitive as a whole.
  std::vector<std::string> sensitive{};
  /// Its provider's configuration, with any alias. Only a .tfstate has it.
  std::string provider{};

  /// The values, with the unknown ones marked.
  Node attributes() const;
};

/// Whether `part`, which names `table`, is for that table and not for one of that name in another region or account.
/// Nothing if the document does not tell.
std::optional<bool> belongs_to(const TerraformResource& part, const TerraformResource& table,
                               const std::vector<TerraformResource>& all);

/// The resources of all modules, as a plan would leave them or as a state has them. Nothing if the document is neither.
std::optional<std::vector<TerraformResource>> terraform_resources(const Json& document);

}  // namespace tailrace::keys::schemas
