#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "advisor/traffic.hpp"

namespace tailrace::keys {

/// What a PartiQL statement in CloudTrail shows. It keeps the values of keys, and redacts all others.
struct PartiqlRequest {
  /// Nothing for a read.
  std::optional<Effect> effect;
  std::string table{}, index{};
  /// Each attribute that is inserted with a literal, or that WHERE requires to equal one.
  std::vector<std::pair<std::string, std::string>> values{};
};

/// Nothing if it is none of SELECT, INSERT, UPDATE, DELETE and EXISTS.
std::optional<PartiqlRequest> parse_partiql(std::string_view statement);

}  // namespace tailrace::keys
