#include "aws/cql/lexer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::cql {
namespace {

constexpr size_t npos = std::string_view::npos;

bool is_word_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// The length of the blank or comment that `rest` starts with.
size_t gap_length(std::string_view rest, size_t line) {
  if (rest.starts_with("--") || rest.starts_with("//")) return std::min(rest.find_first_of("\r\n"), rest.size());
  if (rest.starts_with("/*")) {
    const size_t close = rest.find("*/", 2);
    if (close == npos) throw schema_error(line, "a comment is never closed", "end it with */");
    return close + 2;
  }
  // A byte-order mark counts as a blank anywhere, since a script may be several files joined together. So does the
  // no-break space that comes along when a web page is copied.
  if (const size_t mark = rest.size() - without_byte_order_mark(rest).size(); mark > 0) return mark;
  for (const std::string_view blank : {"\xc2\xa0", " ", "\t", "\r", "\n", "\f"}) {
    if (rest.starts_with(blank)) return blank.size();
  }
  return 0;
}

Lexeme read_quoted(std::string_view rest, size_t line) {
  const char quote = rest.front();
  Lexeme lexeme{.form = quote == '"' ? Lexeme::Form::quoted_name : Lexeme::Form::string, .line = line};
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == quote) {
      ++i;  // A doubled quote stands for itself.
      lexeme.source = rest.substr(0, i);
      if (i == rest.size() || rest[i] != quote) return lexeme;
    }
    lexeme.value += rest[i];
  }
  throw schema_error(line, fmt::format("a {} is never closed", quote));
}

/// Scripts that a deployment fills in have these where a name or a number will be.
size_t placeholder_length(std::string_view rest) {
  if (!rest.starts_with("${") && !rest.starts_with("{{")) return 0;
  const std::string_view close = rest.front() == '$' ? "}" : "}}";
  size_t end = 2;
  while (end < rest.size() && (is_word_letter(rest[end]) || std::string_view(" .-").contains(rest[end]))) ++end;
  return rest.substr(end).starts_with(close) ? end + close.size() : 0;
}

size_t word_length(std::string_view rest) {
  size_t length = 0;
  while (length < rest.size()) {
    const size_t step = is_word_letter(rest[length]) ? 1 : placeholder_length(rest.substr(length));
    if (step == 0) break;
    length += step;
  }
  return length;
}

Lexeme read_lexeme(std::string_view rest, size_t line) {
  if (rest.front() == '"' || rest.front() == '\'') return read_quoted(rest, line);
  if (rest.starts_with("$$")) {
    const size_t close = rest.find("$$", 2);
    if (close == npos) throw schema_error(line, "a $$ is never closed");
    return {Lexeme::Form::string, std::string(rest.substr(2, close - 2)), rest.substr(0, close + 2), line};
  }
  if (const std::string_view word = rest.substr(0, word_length(rest)); !word.empty())
    return {Lexeme::Form::word, to_lower(word), word, line};
  const auto continues_character = [](char c) { return (c & 0xc0) == 0x80; };
  const std::string_view symbol(rest.begin(), std::find_if_not(rest.begin() + 1, rest.end(), continues_character));
  return {Lexeme::Form::symbol, std::string(symbol), symbol, line};
}

}  // namespace

std::string_view as_written(std::span<const Lexeme> lexemes) {
  return {std::to_address(lexemes.front().source.begin()), std::to_address(lexemes.back().source.end())};
}

Error schema_error(size_t line, std::string_view cause, std::string remedy) {
  return {Errc::invalid_argument, fmt::format("line {} of the schema: {}", line, printable(cause)), std::move(remedy)};
}

LexedScript lex(std::string_view script) {
  std::vector<Lexeme> lexemes;
  std::optional<Error> unclosed;
  size_t line = 1;
  try {
    while (!script.empty()) {
      size_t length = gap_length(script, line);
      if (length == 0) length = lexemes.emplace_back(read_lexeme(script, line)).source.size();
      line += static_cast<size_t>(std::ranges::count(script.substr(0, length), '\n'));
      script.remove_prefix(length);
    }
  } catch (const Error& error) {
    unclosed = error;
  }
  lexemes.push_back({.source = script.substr(0, 0), .line = lexemes.empty() ? 1 : lexemes.back().line});
  return {std::move(lexemes), std::move(unclosed)};
}

}  // namespace tailrace::cql
