#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "advisor/schemas/syntax.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {
namespace {

/// simdjson does not say where a mistake is, so nlohmann's parser reads the text again and keeps nothing.
std::optional<size_t> line_of_json_mistake(std::string_view text) {
  try {
    std::ignore = nlohmann::json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
      check_document_size(static_cast<size_t>(depth), 0);
      return false;
    });
  } catch (const nlohmann::json::parse_error& error) {
    return 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

JsonDocument parse_json(std::string_view text) try { return JsonDocument(text); } catch (const Error& error) {
  const std::optional<size_t> line = line_of_json_mistake(text);
  if (!line) throw Error(Errc::invalid_argument, "the schema is " + error.cause());
  throw Error(Errc::invalid_argument, fmt::format("line {} of the schema is not valid JSON", *line),
              "look there for a comment, or for a missing or extra comma, quote or bracket");
}

Node to_node(const Json& json) {
  size_t values = 0;
  const auto convert = [&values](this const auto& self, const Json& part, size_t nesting) -> Node {
    check_document_size(nesting, ++values);
    if (part.type() == Json::Type::array) {
      Node::List list;
      for (const Json& element : part.elements()) list.push_back(self(element, nesting + 1));
      return Node(std::move(list));
    }
    if (part.type() == Json::Type::object) {
      Node::Map map;
      for (const auto& [name, member] : part.members()) map[std::string(name)] = self(member, nesting + 1);
      return Node(std::move(map));
    }
    if (!part) return {};
    return Node(part.type() == Json::Type::string ? std::string(part.text()) : part.dump());
  };
  return convert(json, 0);
}

}  // namespace tailrace::keys::schemas
