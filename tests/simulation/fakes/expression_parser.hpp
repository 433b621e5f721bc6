#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::simulation {

/// A node in the tree of a DynamoDB expression.
struct Syntax {
  enum class Kind {
    path,       ///< Its operands are members and elements.
    member,     ///< `text` is a name or a `#placeholder`.
    element,    ///< `text` is an index.
    value,      ///< `text` is a `:placeholder`.
    operation,  ///< `text` is a function, an operator or an update action, in lower case.
  };

  Kind kind = Kind::operation;
  std::string text;
  std::vector<Syntax> operands;
};

enum class Grammar { condition, update, projection };

struct ParsedExpression {
  /// An update's operands are its actions, and a projection's are its paths.
  Syntax root;
  std::set<std::string> placeholders;
};

/// Throws a Refusal for what DynamoDB would not parse.
ParsedExpression parse_expression(Grammar grammar, std::string_view text);

}  // namespace tailrace::simulation
