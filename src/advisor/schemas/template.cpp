#include "advisor/schemas/template.hpp"

#include <cctype>

#include "advisor/schemas/capacity.hpp"

namespace tailrace::keys::schemas {
namespace {

/// One turn of an Fn::ForEach.
struct LoopTurn {
  /// `${Name}` stands for the value, and `&{Name}` for its letters and digits.
  std::string fill(std::string_view text) const {
    const std::string placeholder = "{" + name + "}";
    Node::List parts;
    for (size_t at = text.find(placeholder); at != std::string_view::npos; at = text.find(placeholder)) {
      const Evaluation::Step step(evaluation, 1 + value.size() / 256);
      const char mark = at == 0 ? ' ' : text[at - 1];
      const bool is_marked = mark == '$' || mark == '&';
      std::string replacement = is_marked ? value : placeholder;
      if (mark == '&') std::erase_if(replacement, [](unsigned char c) { return std::isalnum(c) == 0; });
      parts.emplace_back(std::string(text.substr(0, is_marked ? at - 1 : at)) + replacement);
      text.remove_prefix(at + placeholder.size());
    }
    return concatenate(parts).text() + std::string(text);
  }

  Node fill(const Node& node) const {
    const Evaluation::Step step(evaluation, 1 + node.text().size() / 256);
    if (node.is_text()) return Node(fill(node.text()));
    if (node.map().size() == 1 && node["Ref"].text() == name) return Node(value);
    Node::List list;
    for (const Node& element : node.list()) list.push_back(fill(element));
    Node::Map map;
    for (const auto& [key, member] : node.map()) map[fill(key)] = fill(member);
    if (!list.empty()) return Node(std::move(list));
    return map.empty() ? node : Node(std::move(map));
  }

  const std::string& name;
  const std::string& value;
  Evaluation& evaluation;
};

}  // namespace

Template::Template(const Node& document, std::string_view path) : variables_(document, path, evaluation_) {
  if (document["Resources"]) {
    add_sections(document);
  } else if (document["resources"] || document["service"]) {
    read_part(document["resources"], [this](const Node& part) { add_sections(part); });
  } else {
    // A file that a serverless.yml includes may have only the resources.
    add_resources(document);
  }
}

void Template::read_part(const Node& written, const std::function<void(const Node&)>& read) {
  std::string why;
  try {
    const Evaluation::Step step(evaluation_);
    const Node part = variables_.resolve(written);
    why = part.why();
    for (const Node& element : part.list()) read_part(element, read);
    if (part.form() == Node::Form::map) read(part);
  } catch (const Error& error) {
    why = error.cause();
  }
  if (!why.empty()) add_sentence(unread_, "some resources were passed over, because " + why);
}

void Template::add_sections(const Node& part) {
  const auto add = [&](std::string_view name, Node::Map& section) {
    read_part(part[name], [&](const Node& entries) {
      const Evaluation::Step step(evaluation_, entries.map().size());
      for (const auto& [key, entry] : entries.map()) section[key] = entry;
    });
  };
  add("Parameters", sections_.parameters);
  add("Mappings", sections_.mappings);
  add("Conditions", sections_.conditions);
  add("extensions", extensions_);
  read_part(part["Resources"], [this](const Node& resources) { add_resources(resources); });
}

void Template::add_resources(const Node& resources) {
  for (const auto& [logical_id, written] : resources.map()) {
    evaluation_.restart();
    const Evaluation::Step step(evaluation_);
    if (logical_id.starts_with("Fn::ForEach::")) {
      read_part(Node(Node::Map{{"loop", written}}), [this](const Node& wrapped) { unroll(wrapped["loop"]); });
    } else if (logical_id == "Fn::Transform") {
      add_sentence(unread_, "the resources that Fn::Transform adds were passed over");
    } else {
      add_resource(logical_id, written);
    }
  }
}

void Template::add_resource(const std::string& logical_id, const Node& written) {
  read_part(written, [&](const Node& resource) {
    // The Serverless Framework merges two definitions of one resource, member by member.
    if (sections_.resources.contains(logical_id)) extensions_[logical_id] = resource;
    if (!resource["Type"]) return;
    sections_.resources[logical_id] = resource;
    types_[logical_id] = resource["Type"].text();
  });
}

void Template::unroll(const Node& loop) {
  const std::string name = loop.at(0).text();
  for (const Value& item : Value(loop.at(1), &intrinsics_, "the list of an Fn::ForEach").items())
    add_resources(LoopTurn{name, item.text(), evaluation_}.fill(loop.at(2)));
}

bool Template::is_changed_elsewhere(const std::string& logical_id) {
  const auto extension = extensions_.find(logical_id);
  return (extension != extensions_.end() && extension->second["Properties"]) ||
         properties(logical_id).node()["Fn::Transform"];
}

Value Template::resource(const std::string& logical_id) {
  return Value(sections_.resources.at(logical_id), &intrinsics_);
}

Value Template::properties(const std::string& logical_id) {
  const Value found = resource(logical_id)["Properties"];
  // Paths in messages are shorter without the word that all of them would begin with.
  return found.is_unknown() ? found : Value(found.node(), &intrinsics_);
}

Node Template::is_created(const std::string& logical_id) {
  const Value condition = resource(logical_id)["Condition"];
  if (condition.is_unknown()) return condition.node();
  return condition ? intrinsics_.condition(condition.node().text()) : Node("true");
}

}  // namespace tailrace::keys::schemas
