#include "tables/items/condition.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::items {
namespace {

constexpr std::string_view word_letters = "#:_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
constexpr std::array<std::string_view, 5> keywords{"and", "or", "not", "between", "in"};

/// DynamoDB refuses doubled parentheses.
std::string parenthesized(std::string_view expression) {
  expression = trim(expression);
  int depth = 0;
  const auto closes_first = [&depth](char c) { return (depth += c == '(' ? 1 : c == ')' ? -1 : 0) == 0; };
  const bool already =
      expression.starts_with('(') && std::ranges::find_if(expression, closes_first) + 1 == expression.end();
  return already ? std::string(expression) : fmt::format("({})", expression);
}

}  // namespace

Names tested_attributes(const dynamodb::Expressions& expressions) {
  const std::string_view text = expressions.condition;
  Names tested;
  for (size_t start = text.find_first_of(word_letters); start != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_not_of(word_letters, start), text.size());
    const std::string_view word = text.substr(start, end - start);
    const std::string_view before = trim(text.substr(0, start));
    const bool is_nested = before.ends_with('.') || before.ends_with('[');
    const bool is_function = trim(text.substr(end)).starts_with('(');
    if (!is_nested && !is_function && !word.starts_with(':') && !std::ranges::contains(keywords, to_lower(word))) {
      const auto named = expressions.names.find(word);
      tested.emplace(named != expressions.names.end() ? std::string_view(named->second)
                                                      : word.substr(word.starts_with('#') ? 1 : 0));
    }
    start = text.find_first_of(word_letters, end);
  }
  return tested;
}

void also_require(dynamodb::Expressions& expressions, std::string_view clause) {
  std::string& condition = expressions.condition;
  condition = condition.empty() ? std::string(clause) : fmt::format("{} AND {}", clause, parenthesized(condition));
}

void require_inline(dynamodb::Expressions& expressions, const Names& tested, const std::string& checked_manifest) {
  std::string none_moved;
  std::string all_in_head;
  int number = 0;
  for (const std::string& name : tested) {
    const std::string placeholder = fmt::format("#tailrace_{}", number++);
    expressions.names.emplace(placeholder, name);
    none_moved += fmt::format("attribute_not_exists(#tailrace.#tailrace_entries.{}) AND ", placeholder);
    all_in_head += fmt::format("{}attribute_exists({})", all_in_head.empty() ? "" : " AND ", placeholder);
  }
  expressions.names.insert({{"#tailrace", manifest_attribute},
                            {"#tailrace_entries", "attributes"},
                            {"#tailrace_bundle", bundle_attribute},
                            {"#tailrace_id", "id"}});
  expressions.values.emplace(":tailrace_cleared", checked_manifest);
  also_require(
      expressions,
      fmt::format("{}(attribute_not_exists(#tailrace.#tailrace_entries.#tailrace_bundle) OR ({}){})", none_moved,
                  all_in_head, checked_manifest.empty() ? "" : " OR #tailrace.#tailrace_id = :tailrace_cleared"));
}

}  // namespace tailrace::items
