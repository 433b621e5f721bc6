// JSON and YAML become nodes here. An error names the line and never quotes it, since the file may hold secrets.
#pragma once

#include <string_view>

#include "advisor/schemas/node.hpp"
#include "base/json.hpp"

namespace tailrace::keys::schemas {

inline constexpr size_t max_yaml_bytes = 4 << 20;

JsonDocument parse_json(std::string_view text);
Node to_node(const Json& json);

/// In 1.1 `yes`, `no`, `on` and `off` are truth values too, unless they are quoted.
enum class YamlVersion { v1_1, v1_2 };

/// Applies aliases and merge keys, and turns CloudFormation's short tags into their long forms. A truth value becomes
/// `true` or `false`, however it is written. Several documents become a list.
Node parse_yaml(std::string_view text, YamlVersion version = YamlVersion::v1_2);

}  // namespace tailrace::keys::schemas
