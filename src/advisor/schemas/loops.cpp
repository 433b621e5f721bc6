#include "advisor/schemas/loops.hpp"

#include <cctype>

#include <fmt/format.h>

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

bool has_member_beginning(const Node::Map& map, std::string_view prefix) {
  const auto first = map.lower_bound(prefix);
  return first != map.end() && first->first.starts_with(prefix);
}

Node::List loop_turns(const Node& loop, Resolver& resolver, Evaluation& evaluation) {
  const std::string name = loop.at(0).text();
  Node::List turns;
  for (const Value& item : Value(loop.at(1), &resolver, "the list of an Fn::ForEach").items())
    turns.push_back(LoopTurn{name, item.text(), evaluation}.fill(loop.at(2)));
  return turns;
}

Node unroll_loops(const Node& map, Resolver& resolver, Evaluation& evaluation) {
  if (!has_member_beginning(map.map(), loop_prefix)) return map;
  const Evaluation::Step step(evaluation, map.map().size() + map.byte_count() / 256);
  Node::Map members = map.map();
  for (const auto& [name, loop] : map.map()) {
    if (!name.starts_with(loop_prefix)) continue;
    try {
      Node::Map made;
      for (const Node& turn : loop_turns(loop, resolver, evaluation)) {
        const Node body = unroll_loops(turn, resolver, evaluation);
        if (body.form() != Node::Form::map) throw Error(Errc::invalid_argument, "its body is not a map");
        for (const auto& member : body.map()) {
          if (members.contains(member.first) || !made.insert(member).second)
            throw Error(Errc::invalid_argument, "it makes a member twice");
        }
      }
      members.erase(name);
      members.merge(made);
    } catch (const Error& error) {
      if (error.code() != Errc::invalid_argument) throw;
      evaluation.add_blind_spot(fmt::format("{:.80} was not applied: {}.", name, error.cause()));
    }
  }
  return Node(std::move(members));
}

}  // namespace tailrace::keys::schemas
