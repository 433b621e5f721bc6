#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/error.hpp"

namespace tailrace::cql {

struct Lexeme {
  enum class Form { word, quoted_name, string, symbol, end };

  Form form = Form::end;
  std::string value;  ///< A word in lower case, or what was between the quotes.
  std::string_view source;
  size_t line = 1;
};

struct LexedScript {
  /// The last is an `end`.
  std::vector<Lexeme> lexemes;
  /// Set if they stop early, at a quote or a comment that is never closed.
  std::optional<Error> unclosed;
};

/// Splits a script, dropping its comments. A placeholder such as `${keyspace}` or `{{keyspace}}` is part of a word.
LexedScript lex(std::string_view script);

/// The part of the script from the first of them to the last. There must be at least one.
std::string_view as_written(std::span<const Lexeme> lexemes);

Error schema_error(size_t line, std::string_view cause, std::string remedy = {});

}  // namespace tailrace::cql
