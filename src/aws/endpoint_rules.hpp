// Runs AWS's endpoint rules with the engine in aws-c-sdkutils. Any thread may call these.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace::aws {

/// AWS's JSON: the endpoint rules for a `Service::id`, or the list of "partitions". Empty for any other name.
/// The build writes this function: see cmake/EndpointRules.cmake.
std::string_view endpoint_data(std::string_view name);

/// The parameters, by their names in the rule set. One that it does not have is ignored, and so is empty text.
struct RuleInput {
  std::vector<std::pair<std::string_view, std::string_view>> texts;
  std::vector<std::pair<std::string_view, bool>> flags{};
};

struct RuleOutcome {
  std::string url;
  /// A JSON object, or empty.
  std::string properties;
  /// In place of the others, if the rules refuse the input.
  std::string error;
};

/// `rules` is a rule set's JSON, and must never move or change: it is parsed at its first use, and then known by its
/// address.
RuleOutcome run_endpoint_rules(std::string_view rules, const RuleInput& input);

}  // namespace tailrace::aws
