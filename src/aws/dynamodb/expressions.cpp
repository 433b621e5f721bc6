#include "aws/dynamodb/expressions.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"

namespace tailrace::dynamodb {
namespace {

using Placeholders = std::set<std::string_view>;

constexpr std::string_view name_characters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

void find_placeholders(std::string_view expression, char sigil, Placeholders& found) {
  for (size_t start = 0; (start = expression.find(sigil, start)) != std::string_view::npos;) {
    const size_t end = std::min(expression.find_first_not_of(name_characters, start + 1), expression.size());
    found.insert(expression.substr(start, end - start));
    start = end;
  }
}

std::string unused_placeholder(char sigil, const auto& taken) {
  for (size_t number = taken.size();; ++number) {
    if (std::string placeholder = fmt::format("{}_t{}", sigil, number); !taken.contains(placeholder))
      return placeholder;
  }
}

}  // namespace

std::string Expressions::name_for(std::string_view attribute) {
  const auto found = std::ranges::find(names, attribute, &decltype(names)::value_type::second);
  return (found != names.end() ? found : names.emplace(unused_placeholder('#', names), attribute).first)->first;
}

std::string Expressions::value_for(AttributeValue value) {
  return values.emplace(unused_placeholder(':', values), std::move(value)).first->first;
}

void Expressions::write(JsonWriter& out) const {
  Placeholders used_names;
  Placeholders used_values;
  const auto add = [&](std::string_view member, const std::string& expression) {
    if (expression.empty()) return;
    out.member(member, expression);
    find_placeholders(expression, '#', used_names);
    find_placeholders(expression, ':', used_values);
  };
  add("UpdateExpression", update);
  add("ConditionExpression", condition);
  add("KeyConditionExpression", key_condition);
  add("FilterExpression", filter);
  add("ProjectionExpression", projection);

  if (!used_names.empty()) {
    out.key("ExpressionAttributeNames").begin_object();
    for (const std::string_view placeholder : used_names) {
      const auto named = names.find(placeholder);
      out.member(placeholder, named != names.end() ? std::string_view(named->second) : placeholder.substr(1));
    }
    out.end_object();
  }
  if (!used_values.empty()) {
    out.key("ExpressionAttributeValues").begin_object();
    for (const auto& [placeholder, value] : values) {
      if (used_values.contains(placeholder)) write_value(out.key(placeholder), value);
    }
    out.end_object();
  }
}

}  // namespace tailrace::dynamodb
