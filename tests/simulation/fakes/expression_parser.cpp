#include "simulation/fakes/expression_parser.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "simulation/world/service.hpp"

namespace tailrace::simulation {
namespace {

using Kind = Syntax::Kind;
using Arities = std::map<std::string_view, size_t>;

const Arities& predicates() {
  static const Arities all = {
      {"attribute_exists", 1}, {"attribute_not_exists", 1}, {"attribute_type", 2}, {"begins_with", 2}, {"contains", 2}};
  return all;
}

/// Those of DynamoDB's reserved words that are likely names of attributes.
bool is_reserved(std::string_view word) {
  constexpr std::string_view reserved =
      " add and between count counter data delete duration hash in index item key keys name not or owner range "
      "sequence set shard size state status stream table time timestamp ttl type value values ";
  return reserved.contains(" " + to_lower(word) + " ");
}

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::vector<std::string_view> tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (text = trim(text); !text.empty(); text = trim(text.substr(tokens.back().size()))) {
    size_t length = text.starts_with("<>") || text.starts_with("<=") || text.starts_with(">=") ? 2 : 1;
    if (is_word_character(text[0]) || text[0] == '#' || text[0] == ':') {
      while (length < text.size() && is_word_character(text[length])) ++length;
    }
    tokens.push_back(text.substr(0, length));
  }
  return tokens;
}

class Parser {
 public:
  Parser(Grammar grammar, std::string_view text) : grammar_(grammar), text_(text), tokens_(tokenize(text)) {}

  ParsedExpression parse() {
    Syntax root;
    if (grammar_ == Grammar::condition) {
      root = disjunction();
    } else if (grammar_ == Grammar::update) {
      root = update();
    } else {
      root.operands = separated([this] { return path(); });
    }
    if (!peek().empty()) fail("Syntax error");
    return {std::move(root), std::move(placeholders_)};
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    refuse_as_invalid(fmt::format("Invalid expression: {}; near \"{}\" in: {}", problem, peek(), text_));
  }
  std::string_view peek(size_t ahead = 0) const {
    return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead] : std::string_view();
  }
  std::string take() { return std::string(tokens_.at(position_++)); }
  bool accept(std::string_view token) {
    const bool found = to_lower(peek()) == token;
    if (found) ++position_;
    return found;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail("Syntax error");
  }
  template <class Rule>
  std::vector<Syntax> separated(Rule rule) {
    std::vector<Syntax> all{rule()};
    while (accept(",")) all.push_back(rule());
    return all;
  }

  Syntax member() {
    if (peek().size() > 1 && peek()[0] == '#') {
      placeholders_.emplace(peek());
    } else if (peek().empty() || std::isalpha(static_cast<unsigned char>(peek()[0])) == 0) {
      fail("Syntax error");
    } else if (is_reserved(peek())) {
      fail("Attribute name is a reserved keyword");
    }
    return {Kind::member, take()};
  }

  Syntax path() {
    Syntax whole{.kind = Kind::path, .operands = {member()}};
    while (true) {
      if (accept(".")) {
        whole.operands.push_back(member());
      } else if (accept("[")) {
        if (!parse_number<size_t>(peek())) fail("Syntax error");
        whole.operands.push_back({Kind::element, take()});
        expect("]");
      } else {
        return whole;
      }
    }
  }

  Syntax value() {
    if (peek().size() < 2 || peek()[0] != ':') fail("Syntax error");
    placeholders_.emplace(peek());
    return {Kind::value, take()};
  }

  Syntax function(const Arities& allowed) {
    const auto known = allowed.find(peek());
    if (known == allowed.end()) fail("The function is not allowed here");
    Syntax call{.text = take()};
    expect("(");
    call.operands = separated([this] { return operand(); });
    if (call.operands.size() != known->second) fail("Incorrect number of operands for the function");
    expect(")");
    return call;
  }

  Syntax operand() {
    if (peek(1) != "(") return peek().starts_with(':') ? value() : path();
    return function(grammar_ == Grammar::update ? Arities{{"if_not_exists", 2}, {"list_append", 2}}
                                                : Arities{{"size", 1}});
  }

  Syntax comparison() {
    Syntax node{.operands = {operand()}};
    node.text = to_lower(peek());
    if (accept("between")) {
      node.operands.push_back(operand());
      expect("and");
      node.operands.push_back(operand());
    } else if (accept("in")) {
      expect("(");
      node.operands.append_range(separated([this] { return operand(); }));
      expect(")");
    } else if (accept("=") || accept("<>") || accept("<") || accept("<=") || accept(">") || accept(">=")) {
      node.operands.push_back(operand());
    } else {
      fail("Syntax error");
    }
    return node;
  }

  Syntax negation() {
    if (accept("not")) return {.text = "not", .operands = {negation()}};
    if (predicates().contains(peek()) && peek(1) == "(") return function(predicates());
    const size_t opening = position_;
    if (!accept("(")) return comparison();
    Syntax inner = disjunction();
    if (last_group_ == std::pair(opening + 1, position_)) fail("The expression has redundant parentheses");
    expect(")");
    last_group_ = {opening, position_};
    return inner;
  }

  Syntax conjunction() {
    Syntax node = negation();
    while (accept("and")) node = {.text = "and", .operands = {std::move(node), negation()}};
    return node;
  }

  Syntax disjunction() {
    Syntax node = conjunction();
    while (accept("or")) node = {.text = "or", .operands = {std::move(node), conjunction()}};
    return node;
  }

  Syntax action(const std::string& verb) {
    Syntax node{.text = verb, .operands = {path()}};
    if (verb == "set") {
      expect("=");
      Syntax source = operand();
      if (peek() == "+" || peek() == "-") source = {.text = take(), .operands = {std::move(source), operand()}};
      node.operands.push_back(std::move(source));
    } else if (verb != "remove") {
      node.operands.push_back(value());
    }
    return node;
  }

  Syntax update() {
    Syntax root;
    std::set<std::string> unused = {"set", "remove", "add", "delete"};
    do {
      const std::string verb = to_lower(peek());
      if (unused.erase(verb) == 0) fail("Each of SET, REMOVE, ADD and DELETE may begin one clause");
      ++position_;
      root.operands.append_range(separated([&] { return action(verb); }));
    } while (!peek().empty());
    return root;
  }

  Grammar grammar_;
  std::string_view text_;
  std::vector<std::string_view> tokens_;
  size_t position_ = 0;
  /// The tokens that the last parenthesised condition spanned.
  std::pair<size_t, size_t> last_group_;
  std::set<std::string> placeholders_;
};

}  // namespace

ParsedExpression parse_expression(Grammar grammar, std::string_view text) {
  if (text.size() > 4096) refuse_as_invalid("Expression size has exceeded the maximum allowed size");
  return Parser(grammar, text).parse();
}

}  // namespace tailrace::simulation
