#include "advisor/schemas/template.hpp"

#include "advisor/schemas/capacity.hpp"
#include "advisor/schemas/loops.hpp"

namespace tailrace::keys::schemas {

Template::Template(const Node& document, std::string_view path) : variables_(document, path, evaluation_) {
  if (document["Resources"]) {
    add_sections(document);
  } else if (document["resources"] || document["service"]) {
    read_part(document["resources"], [this](const Node& part) { add_sections(part); });
    for (const auto& [logical_id, written] : extensions_) extend(logical_id, written);
  } else if (is_resource(document)) {
    add_resource("Table", document);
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
    keep_assumptions();
    why = part.why();
    for (const Node& element : part.list()) read_part(element, read);
    if (part.form() == Node::Form::map) read(part);
  } catch (const Error& error) {
    why = error.cause();
  }
  if (!why.empty()) add_sentence(unread_, "some resources were passed over, because " + why);
}

void Template::keep_assumptions() {
  for (const std::string& sentence : evaluation_.assumptions()) add_sentence(assumptions_, sentence);
}

void Template::add_sections(const Node& part) {
  const auto add = [&](std::string_view name, Node::Map& section) {
    read_part(part[name], [&](const Node& entries) {
      const Evaluation::Step step(evaluation_, entries.map().size());
      const Node unrolled = unroll_loops(entries, intrinsics_, evaluation_);
      keep_assumptions();
      for (const auto& [key, entry] : unrolled.map()) section[key] = entry;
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
    if (logical_id.starts_with(loop_prefix)) {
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
    if ((resource["Properties"] || resource["Condition"]) && !defined_.insert(logical_id).second)
      redefined_.insert(logical_id);
    if (!resource["Type"]) return;
    sections_.resources[logical_id] = resource;
    types_[logical_id] = resource["Type"].text();
  });
}

void Template::unroll(const Node& loop) {
  const Node::List turns = loop_turns(loop, intrinsics_, evaluation_);
  keep_assumptions();
  for (const Node& turn : turns) add_resources(turn);
}

void Template::extend(const std::string& logical_id, const Node& written) {
  const auto resource = sections_.resources.find(logical_id);
  if (resource == sections_.resources.end()) return;
  evaluation_.restart();
  bool is_applied = false;
  read_part(written, [&](const Node& extension) {
    const Node own = variables_.resolve(resource->second["Properties"]);
    const Node added = variables_.resolve(extension["Properties"]);
    keep_assumptions();
    if (own.is_unknown() || added.is_unknown()) return;
    // Each property that it gives takes the place of the resource's own, as a whole.
    Node::Map properties = added.map();
    properties.insert_range(own.map());
    Node::Map members = resource->second.map();
    members["Properties"] = Node(std::move(properties));
    if (extension["Condition"]) members["Condition"] = extension["Condition"];
    resource->second = Node(std::move(members));
    is_applied = true;
  });
  if (!is_applied) redefined_.insert(logical_id);
}

bool Template::is_changed_elsewhere(const std::string& logical_id) {
  return redefined_.contains(logical_id) || properties(logical_id).node()["Fn::Transform"];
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
