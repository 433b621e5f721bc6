#include "cql/schema.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "cql/lexer.hpp"
#include "support/text.hpp"

namespace tailrace::cql {
namespace {

using Form = Lexeme::Form;

constexpr size_t max_columns = 4096;

constexpr std::string_view reserved_words =
    " add allow alter and apply asc authorize batch begin by columnfamily create default delete desc describe drop"
    " entries execute false from full grant if in index infinity insert into is keyspace limit materialized mbean"
    " mbeans modify nan norecursive not null of on or order primary rename replace revoke schema select set static"
    " table to token true truncate unlogged unset update use using view where with ";

class Parser {
 public:
  explicit Parser(std::string_view script) : lexemes_(lex(script)) {}

  std::vector<Table> tables() {
    std::vector<Table> found;
    while (peek().form != Form::end) {
      if (!accept("create")) {
        ++next_;
      } else if (accept("table") || accept("columnfamily")) {
        found.push_back(table());
      } else if (accept("type")) {
        declared_types_.insert(created_name().second);
      }
    }
    return found;
  }

 private:
  const Lexeme& peek() const { return lexemes_[next_]; }
  bool at(std::string_view text) const {
    return (peek().form == Form::word || peek().form == Form::symbol) && peek().value == text;
  }
  bool at_statement_end() const { return peek().form == Form::end || at(";") || at("create"); }

  bool accept(std::string_view text) {
    if (!at(text)) return false;
    ++next_;
    return true;
  }

  Error unexpected(std::string_view wanted) const {
    const std::string found = peek().form == Form::end ? "the end" : fmt::format("'{:.40}'", peek().source);
    return schema_error(peek().line, fmt::format("expected {} but found {}", wanted, found));
  }

  void expect(std::string_view text) {
    if (!accept(text)) throw unexpected(fmt::format("'{}'", text));
  }

  std::string name(std::string_view what) {
    if ((peek().form != Form::word && peek().form != Form::quoted_name) || peek().value.empty()) throw unexpected(what);
    return lexemes_[next_++].value;
  }

  std::pair<std::string, std::string> created_name() {
    if (accept("if")) {
      expect("not");
      expect("exists");
    }
    std::string first = name("a name");
    if (!accept(".")) return {"", std::move(first)};
    return {std::move(first), name("a name")};
  }

  Table table() {
    table_ = {};
    positions_.clear();
    partition_names_.clear();
    clustering_names_.clear();
    const size_t line = peek().line;
    std::tie(table_.keyspace, table_.name) = created_name();
    expect("(");
    while (!accept(")")) {
      at("primary") ? primary_key() : column();
      if (!accept(",") && !at(")")) throw unexpected("',' or ')'");
    }
    resolve_key(line);
    if (accept("with")) {
      do option();
      while (accept("and"));
    }
    if (!at_statement_end()) throw unexpected("WITH or ';'");
    return std::move(table_);
  }

  void column() {
    const size_t line = peek().line;
    Column column{.name = name("a column's name")};
    column.type = type(0, false);
    column.is_static = accept("static");
    if (at("primary")) {
      begin_key();
      partition_names_.push_back(column.name);
    }
    if (!positions_.emplace(column.name, table_.columns.size()).second) {
      throw schema_error(line, fmt::format("column '{}' is defined twice", column.name));
    }
    if (table_.columns.size() == max_columns) throw schema_error(line, "a table may have at most 4,096 columns");
    table_.columns.push_back(std::move(column));
  }

  Type type(int depth, bool inside_frozen) {
    if (depth > max_type_depth) throw schema_error(peek().line, "types may nest at most 32 deep");
    if (accept("frozen")) {
      expect("<");
      Type inner = type(depth + 1, true);
      expect(">");
      inner.frozen = true;
      return inner;
    }
    const std::optional<Kind> kind = peek().form == Form::word ? kind_named(peek().value) : std::nullopt;
    if (!kind) return user_defined_type(inside_frozen);
    ++next_;
    Type result{.kind = *kind};
    if (is_scalar(*kind)) return result;
    expect("<");
    result.arguments.push_back(type(depth + 1, inside_frozen));
    if (*kind == Kind::map || *kind == Kind::vector) expect(",");
    if (*kind == Kind::map) result.arguments.push_back(type(depth + 1, inside_frozen));
    if (*kind == Kind::vector) {
      if (!all_digits(peek().source)) throw unexpected("the vector's dimension");
      result.detail = lexemes_[next_++].value;
    }
    while (*kind == Kind::tuple && accept(",")) result.arguments.push_back(type(depth + 1, inside_frozen));
    expect(">");
    return result;
  }

  /// A name that nothing marks as a user's type is more likely a misspelling.
  Type user_defined_type(bool inside_frozen) {
    const Lexeme& first = peek();
    const std::string own = name("a type");
    std::string written(first.source);
    if (accept(".")) {
      written += "." + quote_name(name("a type"));
    } else if (!inside_frozen && !declared_types_.contains(own)) {
      const auto similar = closest_match(own, kind_names());
      throw schema_error(
          first.line, fmt::format("'{}' is not a CQL type", own),
          similar ? fmt::format("did you mean {}?", *similar) : "if it is yours, put its CREATE TYPE first");
    }
    return {.kind = Kind::user_defined, .detail = std::move(written)};
  }

  void begin_key() {
    if (!partition_names_.empty()) throw schema_error(peek().line, "the table has a second PRIMARY KEY");
    expect("primary");
    expect("key");
  }

  void primary_key() {
    begin_key();
    expect("(");
    const bool compound = accept("(");
    do partition_names_.push_back(name("a column's name"));
    while (compound && accept(","));
    if (compound) expect(")");
    while (accept(",")) clustering_names_.push_back(name("a column's name"));
    expect(")");
  }

  void resolve_key(size_t line) {
    if (partition_names_.empty()) throw schema_error(line, fmt::format("table '{}' has no PRIMARY KEY", table_.name));
    std::set<size_t> used;
    const auto position = [&](const std::string& column) {
      const auto found = positions_.find(column);
      const auto wrong = [&](std::string_view how) {
        return schema_error(line, fmt::format("the PRIMARY KEY names '{}', which is {}", column, how));
      };
      if (found == positions_.end()) throw wrong("not a column");
      if (!used.insert(found->second).second) throw wrong("already in it");
      if (table_.columns[found->second].is_static) throw wrong("static");
      return found->second;
    };
    for (const std::string& column : partition_names_) table_.partition_key.push_back(position(column));
    for (const std::string& column : clustering_names_) table_.clustering.push_back(position(column));
  }

  void clustering_order() {
    for (const char* word : {"order", "by", "("}) expect(word);
    do {
      const size_t line = peek().line;
      const std::string column = name("a column's name");
      if (!std::ranges::contains(clustering_names_, column)) {
        throw schema_error(line, fmt::format("CLUSTERING ORDER names '{}', which is not a clustering column", column));
      }
      table_.columns[positions_[column]].descending = !accept("asc") && accept("desc");
    } while (accept(","));
    expect(")");
  }

  void option() {
    if (accept("clustering")) return clustering_order();
    if (peek().form != Form::word || at("and") || at_statement_end()) throw unexpected("an option");
    const char* begin = peek().source.data();
    const char* end = begin;
    std::string plain;  // Without blanks, quotes or capitals.
    for (; !at("and") && !at_statement_end(); ++next_) {
      plain += to_lower(peek().value);
      end = std::to_address(peek().source.end());
    }
    table_.options.emplace_back(begin, end);
    const bool custom = plain.starts_with("custom_properties=");
    table_.has_ttl |= plain.starts_with("default_time_to_live=") && plain != "default_time_to_live=0";
    table_.has_ttl |= custom && plain.contains("ttl:{status:enabled");
    table_.has_client_timestamps |= custom && plain.contains("client_side_timestamps:{status:enabled");
  }

  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  std::set<std::string> declared_types_;
  Table table_;
  std::map<std::string, size_t> positions_;
  std::vector<std::string> partition_names_, clustering_names_;
};

std::vector<std::string> quoted_names(const Table& table, const std::vector<size_t>& positions) {
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const size_t position : positions) names.push_back(quote_name(table.columns[position].name));
  return names;
}

}  // namespace

Table parse_table(std::string_view script, std::string_view wanted) {
  if (script.size() > max_schema_bytes) throw Error(Errc::limit_exceeded, "the schema is larger than 4 MiB");
  if (!is_utf8(script)) throw Error(Errc::invalid_argument, "the schema is not UTF-8 text", "save it as UTF-8");
  std::vector<Table> tables = Parser(script).tables();
  if (tables.empty()) throw Error(Errc::invalid_argument, "the schema has no CREATE TABLE statement");
  std::vector<std::string> names;
  std::vector<Table*> matches;
  for (Table& table : tables) {
    names.push_back(table.keyspace.empty() ? table.name : table.keyspace + "." + table.name);
    const std::string lower = to_lower(wanted);
    if (wanted.empty() || lower == to_lower(table.name) || lower == to_lower(names.back())) matches.push_back(&table);
  }
  if (matches.size() == 1) return std::move(*matches.front());
  throw Error(Errc::invalid_argument, printable(fmt::format("the schema creates {}", fmt::join(names, ", "))),
              "choose one of them with --table");
}

std::string quote_name(std::string_view name) {
  const bool plain = !name.empty() && name.front() >= 'a' &&
                     name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  if (plain && !reserved_words.contains(fmt::format(" {} ", name))) return std::string(name);
  return fmt::format("\"{}\"", fmt::join(split(name, '"'), "\"\""));
}

std::string qualified_name(const Table& table) {
  return (table.keyspace.empty() ? "" : quote_name(table.keyspace) + ".") + quote_name(table.name);
}

std::string to_cql(const Table& table) {
  std::string text = "CREATE TABLE " + qualified_name(table) + " (\n";
  for (const Column& column : table.columns) {
    text +=
        fmt::format("  {} {}{},\n", quote_name(column.name), to_cql(column.type), column.is_static ? " STATIC" : "");
  }
  text += fmt::format("  PRIMARY KEY (({})", fmt::join(quoted_names(table, table.partition_key), ", "));
  std::vector<std::string> order = quoted_names(table, table.clustering);
  bool any_descending = false;
  for (size_t i = 0; i < order.size(); ++i) {
    const bool descending = table.columns[table.clustering[i]].descending;
    any_descending |= descending;
    text += ", " + order[i];
    order[i] += descending ? " DESC" : " ASC";
  }
  text += ")\n)";
  std::vector<std::string> options = table.options;
  if (any_descending) options.insert(options.begin(), fmt::format("CLUSTERING ORDER BY ({})", fmt::join(order, ", ")));
  if (!options.empty()) text += fmt::format(" WITH {}", fmt::join(options, "\n  AND "));
  return text + ";";
}

}  // namespace tailrace::cql
