// Runs the statements of a CQL script, as far as they shape tables.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "aws/cql/table_draft.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

using Form = Lexeme::Form;

/// A keyspace, which may be empty, and a name in it.
using QualifiedName = std::pair<std::string, std::string>;

constexpr size_t max_tables = 4096;
constexpr size_t max_unapplied = 20;

// Statements that change nothing about a table's rows or its capacity. A user-defined type is among them because its
// values are sized as the traffic has them.
constexpr std::string_view harmless_verbs = " apply begin delete grant insert list revoke select truncate update ";
constexpr std::string_view harmless_objects =
    " aggregate function identity index keyspace materialized role schema trigger type user ";
constexpr std::string_view table_objects = " columnfamily custom index materialized table trigger ";
/// These need no semicolon.
constexpr std::string_view shell_commands =
    " capture clear cls consistency copy debug desc describe elapsed exit expand help history login paging quit serial"
    " show tracing unicode ";
/// Types of other databases, which are mistakes sooner than they are a user's types.
constexpr std::string_view foreign_types = " bool char datetime integer json long number numeric string ";

bool may_be_misspelling(std::string_view written, std::string_view name) {
  const bool differs_by_last_letter =
      written.substr(0, written.size() - 1) == name || name.substr(0, name.size() - 1) == written;
  return written == name || differs_by_last_letter ||
         (closest_match(written, std::span(&name, 1)) && edit_distance(to_lower(written), to_lower(name)) <= 2);
}

/// What may be shown of a statement. Any but one about a table could hold a password, in quotes or not, so it gives
/// nothing. Of the others it is the first line, without comments and up to the first string.
std::string showable_beginning(std::span<const Lexeme> statement) {
  if (statement.size() < 2) return {};
  const bool names_file = statement[0].value == "source" && statement[1].form == Form::string;
  if (names_file) return fmt::format("{} {}", statement[0].source, statement[1].source);
  if (statement[1].form != Form::word || !table_objects.contains(fmt::format(" {} ", statement[1].value))) return {};
  std::string text(statement.front().source);
  for (size_t i = 1; i < statement.size() && statement[i].line == statement.front().line; ++i) {
    if (statement[i].form == Form::string) break;
    if (std::to_address(statement[i - 1].source.end()) != statement[i].source.data()) text += ' ';
    text += statement[i].source;
  }
  return text;
}

class Parser {
 public:
  explicit Parser(LexedScript script) : lexemes_(std::move(script.lexemes)), unclosed_(std::move(script.unclosed)) {}

  Table table(std::string_view wanted) {
    while (peek().form != Form::end) {
      if (!accept(";")) statement_or_fault();
      if (drafts_.size() > max_tables) throw schema_error(peek().line, "a schema may have at most 4,096 tables");
    }
    const TableDraft& draft = choose_table(drafts_, wanted, unclosed_ ? unclosed_ : first_stray_fault_);
    if (draft.fault) throw Error(*draft.fault);
    Table table = draft.finish();
    table.unapplied.append_range(not_understood_);
    for (const auto& [altered, sentences] : uncreated_) {
      if (table.unapplied.size() < 2 * max_unapplied && may_be_misspelling(altered, table.name))
        table.unapplied.append_range(sentences);
    }
    if (unclosed_) table.unapplied.push_back("The script was read only as far as " + unclosed_->cause());
    return table;
  }

  Type lone_type() {
    Type whole = type(0, true);
    if (peek().form != Form::end || unclosed_) throw unexpected("the end");
    return whole;
  }

 private:
  const Lexeme& peek() const { return lexemes_[next_]; }
  bool at(std::string_view text) const {
    return (peek().form == Form::word || peek().form == Form::symbol) && peek().value == text;
  }
  bool at_one_of(std::string_view words) const {
    return peek().form == Form::word && words.contains(fmt::format(" {} ", peek().value));
  }
  /// Scripts often leave out the semicolon between two definitions.
  bool at_statement_end() const {
    if (peek().form == Form::end || at(";")) return true;
    if (!at("create") && !at("alter") && !at("drop")) return false;
    const Lexeme& object = lexemes_[next_ + 1];
    const std::string word = fmt::format(" {} ", object.value);
    return object.form == Form::word && (harmless_objects.contains(word) || table_objects.contains(word));
  }

  bool is_cut_short() const { return unclosed_ && peek().form == Form::end; }

  bool accept(std::string_view text) {
    if (!at(text)) return false;
    ++next_;
    return true;
  }

  Error unexpected(std::string_view wanted) const {
    if (is_cut_short()) return *unclosed_;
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

  /// Also takes IF NOT EXISTS.
  bool accept_if_exists() {
    if (!accept("if")) return false;
    accept("not");
    expect("exists");
    return true;
  }

  QualifiedName qualified_name() {
    std::string first = name("a name");
    if (!accept(".")) return {keyspace_, std::move(first)};
    return {std::move(first), name("a name")};
  }

  /// A name without a keyspace may mean the table of that name in any.
  TableDraft* find_table(const QualifiedName& wanted) {
    TableDraft* near = nullptr;
    for (TableDraft& draft : drafts_) {
      if (draft.table.name != wanted.second) continue;
      if (draft.table.keyspace == wanted.first) return &draft;
      if (draft.table.keyspace.empty() || wanted.first.empty()) near = &draft;
    }
    return near;
  }

  void skip_statement() {
    while (!at_statement_end()) ++next_;
  }

  /// Passes over the rest of the statement that begins at `first`, and adds a sentence about it.
  void leave_unapplied(const Lexeme& first, std::string_view why, std::vector<std::string>& sentences) {
    skip_statement();
    if (sentences.size() == max_unapplied) return;
    const std::string text = printable(showable_beginning({&first, &peek()}));
    sentences.push_back(
        fmt::format("Line {} of the schema {}{}{:.60}", first.line, why, text.empty() ? "." : ": ", text));
  }

  /// A mistake is held against the table that the statement is about, so that it stops no other.
  void statement_or_fault() {
    const Lexeme& first = peek();
    subject_.reset();
    try {
      statement();
      if (subject_ && is_cut_short()) throw Error(*unclosed_);
    } catch (const Error& error) {
      if (!subject_) {
        if (!first_stray_fault_) first_stray_fault_ = error;
        return leave_unapplied(first, "was not understood", not_understood_);
      }
      TableDraft* draft = find_exact_table(*subject_);
      if (draft == nullptr) draft = &drafts_.emplace_back(Table{.keyspace = subject_->first, .name = subject_->second});
      if (!draft->fault) draft->fault = error;
      skip_statement();
    }
  }

  TableDraft* find_exact_table(const QualifiedName& wanted) {
    TableDraft* draft = find_table(wanted);
    return draft != nullptr && draft->table.keyspace == wanted.first ? draft : nullptr;
  }

  /// Takes `cqlsh>` or `user@cqlsh:keyspace>`, which come along when a terminal is copied.
  bool accept_prompt() {
    const size_t begin = next_;
    if (peek().form == Form::word && lexemes_[next_ + 1].source == "@") next_ += 2;
    if (accept("cqlsh")) {
      if (accept(":") && peek().form == Form::word) keyspace_ = name("a keyspace");
      if (accept(">")) return true;
    }
    next_ = begin;
    return false;
  }

  void statement() {
    const Lexeme& first = peek();
    if (accept_prompt()) return;
    if (accept("use")) {
      keyspace_ = name("a keyspace");
    } else if (at_one_of(shell_commands)) {
      while (peek().line == first.line && !at_statement_end()) ++next_;
    } else if (at_one_of(harmless_verbs)) {
      skip_statement();
    } else if (accept("create") || accept("alter") || accept("drop")) {
      definition(first);
    } else {
      leave_unapplied(first, "was not understood", not_understood_);
    }
  }

  void definition(const Lexeme& verb) {
    const bool creates = verb.value == "create";
    if (accept("or")) expect("replace");
    accept("custom");
    if (accept("table") || accept("columnfamily")) {
      if (creates) return create_table();
      return verb.value == "alter" ? alter_table(verb) : drop_table();
    }
    if (creates && (at("index") || at("trigger") || at("materialized"))) return create_index_view_or_trigger(verb);
    if (creates && accept("type")) {
      accept_if_exists();
      declared_types_.insert(qualified_name().second);
    } else if (verb.value == "drop" && (accept("keyspace") || accept("schema"))) {
      accept_if_exists();
      std::erase_if(drafts_,
                    [gone = name("a keyspace")](const TableDraft& each) { return each.table.keyspace == gone; });
    } else if (!at_one_of(harmless_objects)) {
      return leave_unapplied(verb, "was not understood", not_understood_);
    }
    skip_statement();
  }

  /// Each of these adds to its table's writes.
  void create_index_view_or_trigger(const Lexeme& verb) {
    while (!at_statement_end() && !at("on") && !at("from")) ++next_;
    if (at_statement_end()) return leave_unapplied(verb, "was not understood", not_understood_);
    ++next_;
    if (TableDraft* base = find_table(qualified_name()))
      leave_unapplied(verb, "adds what Keyspaces does not have, and its writes are not modelled",
                      base->table.unapplied);
    skip_statement();
  }

  void create_table() {
    TableDraft draft{.first_line = peek().line};
    const bool if_absent = accept_if_exists();
    const QualifiedName own = qualified_name();
    std::tie(draft.table.keyspace, draft.table.name) = own;
    if (if_absent && find_exact_table(own) != nullptr) return skip_statement();
    subject_ = own;
    expect("(");
    while (!accept(")")) {
      at("primary") ? primary_key(draft) : column(draft, false);
      if (!accept(",") && !at(")")) throw unexpected("',' or ')'");
    }
    draft.finish();
    if (accept("with")) options(draft);
    if (!at_statement_end()) throw unexpected("WITH or ';'");
    if (find_exact_table(own) != nullptr)
      throw schema_error(draft.first_line, fmt::format("table '{}' is created twice", own.second));
    drafts_.push_back(std::move(draft));
  }

  void drop_table() {
    accept_if_exists();
    if (const TableDraft* draft = find_table(qualified_name()))
      drafts_.erase(drafts_.begin() + (draft - drafts_.data()));
  }

  void alter_table(const Lexeme& verb) {
    accept_if_exists();
    const QualifiedName altered = qualified_name();
    TableDraft* draft = find_table(altered);
    if (draft == nullptr)
      return leave_unapplied(verb, "alters a table that the schema has not created", uncreated_[altered.second]);
    subject_ = {draft->table.keyspace, draft->table.name};
    if (accept("add")) {
      add_columns(*draft);
    } else if (accept("drop")) {
      drop_columns(*draft);
    } else if (accept("rename")) {
      rename_columns(*draft);
    } else if (accept("alter")) {
      accept_if_exists();
      Column& column = draft->existing(name("a column's name"), verb.line);
      if (accept("type")) column.type = type(0, false);
      if (accept("drop")) expect("masked");
      accept_mask();
    }
    if (accept("with")) options(*draft);
    if (!at_statement_end()) leave_unapplied(verb, "was not wholly understood", draft->table.unapplied);
  }

  /// Takes Keyspaces' `TAGS {...}`. Without the brace it is a column of that name.
  bool accept_tags() {
    if (!at("tags") || lexemes_[next_ + 1].source != "{") return false;
    while (!at_statement_end() && !accept("}")) ++next_;
    return true;
  }

  void add_columns(TableDraft& draft) {
    if (accept_tags()) return;
    const bool if_absent = accept_if_exists();
    const bool bracketed = accept("(");
    do column(draft, if_absent);
    while (accept(","));
    if (bracketed) expect(")");
  }

  void drop_columns(TableDraft& draft) {
    if (accept_tags()) return;
    if (accept("compact")) return expect("storage");
    const bool if_present = accept_if_exists();
    const bool bracketed = accept("(");
    do {
      const size_t line = peek().line;
      const std::string column = name("a column's name");
      if (!if_present || draft.find(column) != nullptr) draft.drop(column, line);
    } while (accept(","));
    if (bracketed) expect(")");
    if (at("using")) skip_statement();
  }

  void rename_columns(TableDraft& draft) {
    const bool if_present = accept_if_exists();
    do {
      const size_t line = peek().line;
      const std::string from = name("a column's name");
      expect("to");
      const std::string to = name("a column's name");
      if (!if_present || draft.find(from) != nullptr) draft.rename(from, to, line);
    } while (accept("and"));
  }

  /// A mask changes what a reader sees, and not what is stored.
  void accept_mask() {
    if (!accept("masked")) return;
    expect("with");
    if (accept("default")) return;
    qualified_name();
    expect("(");
    for (size_t depth = 1; depth > 0; ++next_) {
      if (at_statement_end()) throw unexpected("')'");
      if (at("(")) ++depth;
      if (at(")")) --depth;
    }
  }

  void column(TableDraft& draft, bool if_absent) {
    const size_t line = peek().line;
    Column column{.name = name("a column's name")};
    column.type = type(0, false);
    column.is_static = accept("static");
    accept_mask();
    column.is_static |= accept("static");
    if (at("primary")) {
      begin_key(draft);
      draft.partition_key.push_back(column.name);
      accept_mask();
    }
    if (!if_absent || draft.find(column.name) == nullptr) draft.add(std::move(column), line);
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
    // A Java class in quotes is a custom type, whose values a client sends as bytes.
    if (peek().form == Form::string) {
      ++next_;
      return {.kind = Kind::blob};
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

  /// DESCRIBE TABLE does not print the types that a table uses, so an unknown name is a user's type unless it looks
  /// like a mistake.
  Type user_defined_type(bool inside_frozen) {
    const Lexeme& first = peek();
    const std::string own = name("a type");
    std::string written(first.source);
    if (accept(".")) {
      written += "." + quote_name(name("a type"));
    } else if (!inside_frozen && !declared_types_.contains(own)) {
      const auto similar = closest_match(own, kind_names());
      if (similar || foreign_types.contains(fmt::format(" {} ", own)) || at("("))
        throw schema_error(
            first.line, fmt::format("'{}' is not a CQL type", own),
            similar ? fmt::format("did you mean {}?", *similar) : "if it is yours, put its CREATE TYPE first");
    }
    return {.kind = Kind::user_defined, .detail = std::move(written)};
  }

  void begin_key(const TableDraft& draft) {
    if (!draft.partition_key.empty()) throw schema_error(peek().line, "the table has a second PRIMARY KEY");
    expect("primary");
    expect("key");
  }

  void primary_key(TableDraft& draft) {
    begin_key(draft);
    expect("(");
    const bool compound = accept("(");
    do draft.partition_key.push_back(name("a column's name"));
    while (compound && accept(","));
    if (compound) expect(")");
    while (accept(",")) draft.clustering.push_back(name("a column's name"));
    expect(")");
  }

  void clustering_order(TableDraft& draft) {
    for (const char* word : {"order", "by", "("}) expect(word);
    do {
      const size_t line = peek().line;
      const std::string column = name("a column's name");
      if (!std::ranges::contains(draft.clustering, column)) {
        throw schema_error(line, fmt::format("CLUSTERING ORDER names '{}', which is not a clustering column", column));
      }
      draft.existing(column, line).descending = !accept("asc") && accept("desc");
    } while (accept(","));
    expect(")");
  }

  /// A word that begins a line after a whole option is another statement, whose semicolon was left out.
  void skip_option() {
    const size_t begin = next_;
    for (int depth = 0; !at("and") && !at_statement_end(); ++next_) {
      const bool is_whole = depth <= 0 && next_ > begin + 1 && lexemes_[next_ - 1].source != "=";
      if (is_whole && peek().form == Form::word && peek().line > lexemes_[next_ - 1].line) return;
      if (at("{")) ++depth;
      if (at("}")) --depth;
    }
  }

  void options(TableDraft& draft) {
    do {
      if (accept("clustering")) {
        clustering_order(draft);
        continue;
      }
      if (peek().form != Form::word || at("and") || at_statement_end()) throw unexpected("an option");
      const size_t begin = next_;
      skip_option();
      draft.options.set(std::span(lexemes_).subspan(begin, next_ - begin));
    } while (accept("and"));
  }

  std::vector<Lexeme> lexemes_;
  std::optional<Error> unclosed_;
  size_t next_ = 0;
  /// The table that the current statement creates or alters, once that is known.
  std::optional<QualifiedName> subject_;
  /// Of a statement that failed before it had named its table.
  std::optional<Error> first_stray_fault_;
  std::set<std::string> declared_types_;
  /// Of the latest USE.
  std::string keyspace_;
  std::vector<TableDraft> drafts_;
  /// Sentences on the statements that could bear on any table.
  std::vector<std::string> not_understood_;
  /// Sentences on the statements that alter a table which the script has not created, by that table's name.
  std::map<std::string, std::vector<std::string>> uncreated_;
};

}  // namespace

Table parse_table(std::string_view script, std::string_view wanted) {
  if (script.size() > max_schema_bytes) throw Error(Errc::limit_exceeded, "the schema is larger than 4 MiB");
  if (!is_utf8(script)) throw Error(Errc::invalid_argument, "the schema is not UTF-8 text", "save it as UTF-8");
  return Parser(lex(script)).table(wanted);
}

Type parse_type(std::string_view text) { return Parser(lex(text)).lone_type(); }

}  // namespace tailrace::cql
