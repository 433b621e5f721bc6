#include "advisor/schemas/value.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::keys::schemas {

Value::Value(const Node& node, Resolver* resolver, std::string path)
    : node_(resolver != nullptr ? resolver->resolve(node) : node), resolver_(resolver), path_(std::move(path)) {}

bool Value::is(std::string_view word) const { return node_.is_text() && to_lower(node_.text()) == word; }

Value Value::operator[](std::string_view name) const {
  if (is_unknown()) return *this;
  if (node_ && node_.form() != Node::Form::map) throw is_not("a map");
  return Value(node_[name], resolver_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", name));
}

std::vector<Value> Value::items() const {
  if (is_unknown()) return {*this};
  if (node_ && node_.form() != Node::Form::list) throw is_not("a list");
  std::vector<Value> found;
  for (size_t i = 0; i < node_.list().size(); ++i) {
    if (Value item(node_.at(i), resolver_, fmt::format("{}[{}]", path_, i)); item) found.push_back(std::move(item));
  }
  return found;
}

const std::string& Value::text() const {
  if (is_unknown())
    throw Error(Errc::invalid_argument, why_unknown(), "give it a default, or write the value in its place");
  if (!node_ || (node_.is_text() && node_.text().empty()))
    throw Error(Errc::invalid_argument, path_ + " is missing", "add it");
  if (!node_.is_text()) throw is_not("text");
  return node_.text();
}

std::optional<uint64_t> Value::positive_number() const {
  if (!node_ || is_unknown()) return std::nullopt;
  const std::optional<double> number = parse_number<double>(trim(node_.text()));
  if (!number || *number != std::floor(*number) || std::abs(*number) > 1e18) throw is_not("a whole number");
  return *number > 0 ? std::optional(static_cast<uint64_t>(*number)) : std::nullopt;
}

std::string Value::why_unknown() const { return fmt::format("{} is not known, because {}", path_, node_.why()); }

Error Value::is_not(std::string_view wanted) const {
  return {Errc::invalid_argument, fmt::format("{} should be {}", path_.empty() ? "its definition" : path_, wanted)};
}

}  // namespace tailrace::keys::schemas
