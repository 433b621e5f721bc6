#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

/// The expressions of one request. `#name` stands for the attribute `name`, unless `names` says otherwise. Placeholders
/// that no expression uses are left out, because DynamoDB refuses them.
struct Expressions {
  std::string update{};
  std::string condition{};
  std::string key_condition{};
  std::string filter{};
  std::string projection{};
  /// By placeholder, such as `:owner`.
  Item values{};
  std::map<std::string, std::string, std::less<>> names{};

  /// Each gives a short placeholder that clashes with none that is there.
  std::string name_for(std::string_view attribute);
  std::string value_for(AttributeValue value);

  /// Adds the request's members to an open object.
  void write(JsonWriter& out) const;
};

}  // namespace tailrace::dynamodb
