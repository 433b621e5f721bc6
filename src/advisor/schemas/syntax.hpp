// JSON and YAML become nodes here. An error names the line and never quotes it, since the file may hold secrets.
#pragma once

#include <string_view>

#include "advisor/schemas/node.hpp"
#include "base/json.hpp"

namespace tailrace::keys::schemas {

inline constexpr size_t max_yaml_bytes = 4 << 20;

JsonDocument parse_json(std::string_view text);
Node to_node(const Json& json);

/// Applies aliases and merge keys, and turns CloudFormation's short tags into their long forms.
/// Several documents become a list.
Node parse_yaml(std::string_view text);

}  // namespace tailrace::keys::schemas
