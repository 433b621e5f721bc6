#include "advisor/input/partiql.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include "base/text.hpp"

namespace tailrace::keys {
namespace {

struct PartiqlToken {
  enum class Kind { word, quoted_name, literal, symbol };

  bool is(std::string_view keyword) const {
    return (kind == Kind::word || kind == Kind::symbol) && to_lower(text) == keyword;
  }
  bool is_name() const { return kind == Kind::word || kind == Kind::quoted_name; }

  Kind kind;
  std::string text;
};

using PartiqlTokens = std::span<const PartiqlToken>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

/// A quote inside is doubled.
std::string take_quoted(std::string_view& rest) {
  const char quote = rest.front();
  std::string text;
  while (true) {
    const size_t end = std::min(rest.find(quote, 1), rest.size());
    text += rest.substr(1, end - 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (!rest.starts_with(quote)) return text;
    text += quote;
  }
}

std::vector<PartiqlToken> partiql_tokens(std::string_view rest) {
  using enum PartiqlToken::Kind;
  std::vector<PartiqlToken> tokens;
  while (!(rest = trim(rest)).empty()) {
    const char first = rest.front();
    if (first == '\'' || first == '"') {
      tokens.push_back({first == '"' ? quoted_name : literal, take_quoted(rest)});
      continue;
    }
    const bool is_number = is_digit(first) || (first == '-' && rest.size() > 1 && is_digit(rest[1]));
    size_t length = 1;
    while (length < rest.size() && (is_number || is_in_word(first)) &&
           (is_in_word(rest[length]) || (is_number && rest[length] == '.'))) {
      ++length;
    }
    tokens.push_back({is_number ? literal : is_in_word(first) ? word : symbol, std::string(rest.substr(0, length))});
    rest.remove_prefix(length);
  }
  return tokens;
}

PartiqlTokens after(PartiqlTokens tokens, std::string_view keyword) {
  const auto found = std::ranges::find_if(tokens, [&](const PartiqlToken& token) { return token.is(keyword); });
  return found == tokens.end() ? PartiqlTokens() : PartiqlTokens(found + 1, tokens.end());
}

void read_inserted(PartiqlTokens tokens, PartiqlRequest& request) {
  int depth = 0;
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    depth += (tokens[i].is("{") ? 1 : 0) - (tokens[i].is("}") ? 1 : 0);
    if (depth == 1 && tokens[i + 1].is(":") && tokens[i + 2].kind == PartiqlToken::Kind::literal)
      request.values.emplace_back(tokens[i].text, tokens[i + 2].text);
  }
}

/// The literal in `= 'a'` or `IN ['a']`, if the tokens begin so.
const PartiqlToken* required_value(PartiqlTokens tokens) {
  const bool is_list_of_one = tokens.size() > 3 && tokens[0].is("in") && (tokens[3].is("]") || tokens[3].is(")"));
  const size_t position = is_list_of_one ? 2 : 1;
  const bool compares = is_list_of_one || (tokens.size() > 1 && tokens[0].is("="));
  return compares && tokens[position].kind == PartiqlToken::Kind::literal ? &tokens[position] : nullptr;
}

// Within parentheses that have an OR or follow a NOT, nothing is required.
void read_conditions(PartiqlTokens tokens, PartiqlRequest& request) {
  struct Group {
    size_t first_value = 0;
    bool requires_nothing = false;
  };
  std::vector<Group> open(1);
  const auto close = [&] {
    if (open.back().requires_nothing) request.values.resize(open.back().first_value);
    open.pop_back();
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    const PartiqlToken& token = tokens[i];
    const bool is_negated = i > 0 && tokens[i - 1].is("not");
    if (token.is("(")) open.push_back({request.values.size(), is_negated});
    if (token.is(")") && open.size() > 1) close();
    if (token.is("or")) open.back().requires_nothing = true;
    if (!token.is_name() || is_negated || (i > 0 && tokens[i - 1].is("."))) continue;
    if (const PartiqlToken* value = required_value(tokens.subspan(i + 1)))
      request.values.emplace_back(token.text, value->text);
  }
  while (!open.empty()) close();
}

}  // namespace

std::optional<PartiqlRequest> parse_partiql(std::string_view statement) {
  const std::vector<PartiqlToken> tokens = partiql_tokens(statement);
  if (tokens.empty()) return std::nullopt;
  const PartiqlToken& verb = tokens.front();
  PartiqlRequest request;
  if (verb.is("insert")) request.effect = Effect::inserts;
  if (verb.is("update")) request.effect = Effect::replaces;
  if (verb.is("delete")) request.effect = Effect::removes;
  if (verb.is("exists")) request.effect = Effect::none;
  const PartiqlTokens rest = after(tokens, verb.is("insert") ? "into" : verb.is("update") ? "update" : "from");
  if ((!request.effect && !verb.is("select")) || rest.empty() || !rest.front().is_name()) return std::nullopt;

  request.table = rest.front().text;
  if (rest.size() > 2 && rest[1].is(".")) request.index = rest[2].text;
  if (verb.is("insert")) {
    read_inserted(rest, request);
  } else {
    read_conditions(after(rest, "where"), request);
  }
  return request;
}

}  // namespace tailrace::keys
