#include "advisor/schemas/intrinsics.hpp"

#include <fmt/format.h>

#include "advisor/schemas/loops.hpp"
#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

Node entry_of(const Node::Map& section, const std::string& name) {
  const auto found = section.find(name);
  return found == section.end() ? Node() : found->second;
}

Node truth_node(bool value) { return Node(value ? "true" : "false"); }

/// For an argument that a function cannot use. One that is unknown keeps its own reason.
Node unusable(const Node& argument, std::string_view function) {
  return Node::unknown(argument.is_unknown() ? argument.why() : fmt::format("its {} is malformed", function));
}

}  // namespace

Node Intrinsics::resolve(const Node& written) {
  if (!written) return written;
  const Evaluation::Step step(evaluation_, 1 + written.list().size());
  Node node = unroll_loops(variables_.resolve(written), *this, evaluation_);
  if (node.is_text() && node.text().contains("{{resolve:"))
    return Node::unknown("a dynamic reference is looked up at deployment", node.text());
  if (node.map().size() > 1 && node["Fn::Transform"]) evaluation_.add_blind_spot(changed_elsewhere);
  if (node.map().size() != 1) return node;
  const auto& [name, argument] = *node.map().begin();
  if (name != "Ref" && !name.starts_with("Fn::")) return node;
  Node result = call(name, resolve(argument));
  if (!result.is_unknown() || !result.text().contains(unspelt)) return result;
  // Whatever the expression turns out to be, it is the same wherever it is written alike.
  return Node::unknown(result.why(), fmt::format("${{#{:x}}}", node.digest()));
}

Node Intrinsics::call(std::string_view function, const Node& argument) {
  if (argument.is_unknown()) return unusable(argument, function);
  if (function == "Fn::GetAtt") return attribute(argument);
  if (function == "Ref") return argument.is_text() ? reference(argument.text()) : unusable(argument, function);
  if (function == "Fn::Sub") return substitute(argument);
  if (function == "Fn::FindInMap") return find_in_map(argument);
  if (function == "Fn::Join") return join(argument);
  if (function == "Fn::Select") return select(argument);
  if (function == "Fn::Split") return split_text(argument);
  if (function == "Fn::Length" && argument.form() == Node::Form::list)
    return Node(std::to_string(argument.list().size()));
  if (function == "Fn::If") {
    if (argument.list().size() != 3) return unusable(argument, function);
    const Node holds = condition(resolve(argument.at(0)).text());
    return holds.is_unknown() ? Node::unknown(holds.why()) : resolve(argument.at(holds.text() == "true" ? 1 : 2));
  }
  return Node::unknown(fmt::format("{:.60} is resolved at deployment", function));
}

Node Intrinsics::attribute(const Node& argument) {
  const Node name =
      argument.is_text() ? argument : concatenate({resolve(argument.at(0)), resolve(argument.at(1))}, ".");
  // It is spelt as Fn::Sub would have it.
  return Node::unknown("Fn::GetAtt is resolved at deployment", "${" + name.text() + "}");
}

Node Intrinsics::reference(const std::string& name) {
  if (name == "AWS::NoValue") return {};
  if (const Node declaration = entry_of(sections_.parameters, name)) return parameter(name, resolve(declaration));
  if (sections_.resources.contains(name)) return resource(name);
  const bool is_late = name.starts_with("AWS::") || name.contains('.');
  return Node::unknown(fmt::format("{:.80} is {}", name, is_late ? "set at deployment" : "not defined in the template"),
                       "${" + name + "}");
}

Node Intrinsics::parameter(const std::string& name, const Node& declaration) {
  const auto unknown = [&](std::string_view why) {
    return Node::unknown(fmt::format("parameter {} {}", name, why), "${" + name + "}");
  };
  const std::string type = declaration["Type"].text();
  // The default of such a parameter says where its value is stored.
  if (type.starts_with("AWS::SSM::Parameter::Value")) return unknown("comes from Parameter Store");
  Node value = resolve(declaration["Default"]);
  if (!value) return unknown("has no default");
  if (!value.is_text()) return value;
  const bool is_secret = to_lower(declaration["NoEcho"].text()) == "true";
  evaluation_.assume(fmt::format("Parameter {} is taken to be its default{}.", name,
                                 is_secret ? "" : fmt::format(", '{:.80}'", value.text())));
  if (type != "CommaDelimitedList" && !type.starts_with("List<")) return value;
  const Evaluation::Step step(evaluation_, value.text().size());
  Node::List elements;
  for (const std::string_view element : split(value.text(), ',')) elements.emplace_back(std::string(trim(element)));
  return Node(std::move(elements));
}

Node Intrinsics::physical_name(const std::string& logical_id, std::string_view property) {
  const Node properties = resolve(resolve(entry_of(sections_.resources, logical_id))["Properties"]);
  Node name = properties.is_unknown() ? properties : resolve(properties[property]);
  if (name.is_text() || (name.is_unknown() && !name.text().contains(unspelt))) return name;
  return Node::unknown(name.is_unknown() ? name.why() : "CloudFormation makes it up", "${" + logical_id + "}");
}

Node Intrinsics::resource(const std::string& logical_id) {
  const std::string type = resolve(entry_of(sections_.resources, logical_id))["Type"].text();
  if (type == "AWS::Cassandra::Keyspace") return physical_name(logical_id, "KeyspaceName");
  if (type == "AWS::Cassandra::Table" || type == "AWS::Cassandra::Type") {
    return concatenate({physical_name(logical_id, "KeyspaceName"),
                        physical_name(logical_id, type.ends_with("Table") ? "TableName" : "TypeName")},
                       "|");
  }
  if (type.starts_with("AWS::DynamoDB::") || type == "AWS::Serverless::SimpleTable")
    return physical_name(logical_id, "TableName");
  return Node::unknown(fmt::format("resource {} is made at deployment", logical_id), "${" + logical_id + "}");
}

Node Intrinsics::substitute(const Node& argument) {
  const Node pattern = argument.is_text() ? argument : resolve(argument.at(0));
  if (!pattern.is_text()) return unusable(pattern, "Fn::Sub");
  const Node own = resolve(argument.at(1));
  Node::List parts;
  std::string_view rest = pattern.text();
  while (true) {
    const Evaluation::Step step(evaluation_);
    const size_t open = rest.find("${");
    const size_t close = rest.find('}', open);
    if (close == std::string_view::npos) break;
    const std::string name(trim(rest.substr(open + 2, close - open - 2)));
    parts.emplace_back(std::string(rest.substr(0, open)));
    if (name.starts_with('!')) {
      parts.emplace_back("${" + name.substr(1) + "}");
    } else {
      parts.push_back(own[name] ? resolve(own[name]) : reference(name));
    }
    rest.remove_prefix(close + 1);
  }
  parts.emplace_back(std::string(rest));
  return concatenate(parts);
}

Node Intrinsics::find_in_map(const Node& argument) {
  Node found;
  for (size_t i = 0; i < 3; ++i) {
    if (found.is_unknown()) return unusable(found, "Fn::FindInMap");
    const Node key = resolve(argument.at(i));
    if (!key.is_text()) return unusable(key, "Fn::FindInMap");
    found = resolve(i == 0 ? entry_of(sections_.mappings, key.text()) : found[key.text()]);
  }
  if (found) return found;
  if (has_member_beginning(sections_.mappings, "Fn::") && !sections_.mappings.contains(resolve(argument.at(0)).text()))
    return Node::unknown("its mapping is left to a macro");
  if (const Node fallback = argument.at(3)["DefaultValue"]) return resolve(fallback);
  return Node::unknown(fmt::format("mapping {:.80} has no such entry", resolve(argument.at(0)).text()));
}

Node Intrinsics::join(const Node& argument) {
  const Node list = resolve(argument.at(1));
  if (list.form() != Node::Form::list) return unusable(list, "Fn::Join");
  Node::List parts;
  for (const Node& element : list.list()) {
    if (Node part = resolve(element)) parts.push_back(std::move(part));
  }
  const Node separator = resolve(argument.at(0));
  return separator.is_unknown() ? unusable(separator, "Fn::Join") : concatenate(parts, separator.text());
}

Node Intrinsics::select(const Node& argument) {
  const Node index = resolve(argument.at(0));
  const std::optional<size_t> position = parse_number<size_t>(index.text());
  if (!index.is_text() || !position) return unusable(index, "Fn::Select");
  const Node list = resolve(argument.at(1));
  return *position < list.list().size() ? resolve(list.at(*position)) : unusable(list, "Fn::Select");
}

Node Intrinsics::split_text(const Node& argument) {
  const Node given = resolve(argument.at(0));
  const std::string& separator = given.text();
  if (!given.is_text() || separator.empty()) return unusable(given, "Fn::Split");
  const Node whole = resolve(argument.at(1));
  // What is unknown may hold any number of separators. But a Keyspaces resource's Ref is names with a bar between them.
  const bool has_known_shape =
      separator == "|" &&
      entry_of(sections_.resources, argument.at(1)["Ref"].text())["Type"].text().starts_with("AWS::Cassandra::");
  if (!whole.is_text() && !has_known_shape) return unusable(whole, "Fn::Split");
  Node::List parts;
  for (size_t begin = 0; begin <= whole.text().size();) {
    const Evaluation::Step step(evaluation_);
    const size_t end = std::min(whole.text().find(separator, begin), whole.text().size());
    std::string part = whole.text().substr(begin, end - begin);
    parts.push_back(whole.is_text() ? Node(std::move(part)) : Node::unknown(whole.why(), std::move(part)));
    begin = end + separator.size();
  }
  return Node(std::move(parts));
}

Node Intrinsics::condition(const std::string& name) {
  const Node written = entry_of(sections_.conditions, name);
  if (written) return truth(written);
  const bool may_be_generated = has_member_beginning(sections_.conditions, "Fn::");
  return Node::unknown(fmt::format(
      "condition {:.80} is {}", name,
      may_be_generated ? "left to a macro, or to a loop that could not be unrolled" : "not defined in the template"));
}

Node Intrinsics::truth(const Node& written) {
  const Evaluation::Step step(evaluation_);
  const Node node = variables_.resolve(written);
  if (node["Condition"]) return condition(resolve(node["Condition"]).text());
  if (node["Fn::Equals"]) return equals(resolve(node["Fn::Equals"]));
  if (node["Fn::And"]) return combine(resolve(node["Fn::And"]), "false");
  if (node["Fn::Or"]) return combine(resolve(node["Fn::Or"]), "true");
  if (node["Fn::Not"]) {
    const Node inner = truth(resolve(node["Fn::Not"]).at(0));
    return inner.is_unknown() ? inner : truth_node(inner.text() == "false");
  }
  const Node value = resolve(node);
  const std::string text = to_lower(value.text());
  return value.is_text() && (text == "true" || text == "false") ? Node(text) : unusable(value, "condition");
}

Node Intrinsics::equals(const Node& argument) {
  std::vector<std::string> sides;
  for (const size_t position : {0UZ, 1UZ}) {
    const Node side = resolve(argument.at(position));
    if (!side.is_text()) return unusable(side, "Fn::Equals");
    sides.push_back(side.text());
  }
  return truth_node(sides[0] == sides[1]);
}

Node Intrinsics::combine(const Node& parts, std::string_view deciding) {
  if (parts.list().empty()) return unusable(parts, "condition");
  Node result = truth_node(deciding == "false");
  for (const Node& part : parts.list()) {
    Node value = truth(part);
    if (value.is_text() && value.text() == deciding) return value;
    if (value.is_unknown()) result = value;
  }
  return result;
}

}  // namespace tailrace::keys::schemas
