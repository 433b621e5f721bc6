#include "aws/cql/table_draft.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace tailrace::cql {
namespace {

constexpr std::string_view custom_properties = "custom_properties";
constexpr std::string_view autoscaling_settings = "autoscaling_settings";

/// What lies between the commas of the outermost map.
std::vector<std::span<const Lexeme>> map_entries(std::span<const Lexeme> option) {
  std::vector<std::span<const Lexeme>> entries;
  int depth = 0;
  size_t begin = 0;
  for (size_t i = 0; i < option.size(); ++i) {
    const std::string_view symbol = option[i].source;
    if (depth == 1 && (symbol == "," || symbol == "}") && i > begin)
      entries.push_back(option.subspan(begin, i - begin));
    if (symbol == "{" || symbol == "[") ++depth;
    if (depth == 1 && (symbol == "{" || symbol == ",")) begin = i + 1;
    if (symbol == "}" || symbol == "]") --depth;
  }
  return entries;
}

/// A map that is misread would drop the table's capacity without a word.
void check_map(std::span<const Lexeme> option) {
  int depth = 0;
  for (const Lexeme& lexeme : option) {
    const bool is_quoted = lexeme.form == Lexeme::Form::string || lexeme.form == Lexeme::Form::quoted_name;
    if (!is_quoted && std::ranges::any_of(lexeme.source, [](char c) { return (c & 0x80) != 0; }))
      throw schema_error(lexeme.line, fmt::format("{} needs straight quotes", option.front().source));
    depth += lexeme.source == "{" ? 1 : lexeme.source == "}" ? -1 : 0;
    if ((lexeme.source == "}" && depth <= 0) != (&lexeme == &option.back()) || depth < 0)
      throw schema_error(lexeme.line, fmt::format("the braces of {} do not match", option.front().source));
  }
}

void check_capacity_mode(std::span<const Lexeme> entry) {
  constexpr std::array<std::string_view, 3> names{"throughput_mode", "read_capacity_units", "write_capacity_units"};
  for (size_t i = 2; i + 1 < entry.size(); ++i) {
    if (entry[i + 1].source == ":" && !std::ranges::contains(names, to_lower(entry[i].value)))
      throw schema_error(entry[i].line, fmt::format("capacity_mode has no setting {:.40}", entry[i].source));
  }
}

/// The lexeme that follows `name` and a colon or an equals sign.
const Lexeme* setting(std::span<const Lexeme> lexemes, std::string_view name) {
  for (size_t i = 0; i + 2 < lexemes.size(); ++i) {
    if (to_lower(lexemes[i].value) == name) return &lexemes[i + 2];
  }
  return nullptr;
}

/// Where the options set the reads or the writes of a table, or of one of its replicas.
struct CapacitySettings {
  std::optional<uint64_t> most_units() const {
    const Lexeme* is_disabled = setting(auto_scaling, "autoscaling_disabled");
    const Lexeme* units = setting(auto_scaling, "maximum_units");
    if (units == nullptr || (is_disabled != nullptr && to_lower(is_disabled->value) == "true")) units = provisioned;
    if (units == nullptr) return std::nullopt;
    if (const auto number = parse_number<uint64_t>(units->value)) return number;
    throw schema_error(units->line, fmt::format("'{:.40}' is not a number of capacity units", units->source));
  }

  const Lexeme* provisioned = nullptr;
  std::span<const Lexeme> auto_scaling;
};

std::string with_line_feeds(std::string_view text) {
  std::string lines(take_line(text));
  while (!text.empty()) lines.append("\n").append(take_line(text));
  return lines;
}

/// Replaces the item of the same name, if there is one.
template <class Named>
void put_named(std::vector<Named>& all, Named item) {
  const auto earlier = std::ranges::find(all, item.name, &Named::name);
  (earlier == all.end() ? all.emplace_back() : *earlier) = std::move(item);
}

}  // namespace

void TableOptions::set(std::span<const Lexeme> option) {
  Option next{.name = option.front().value, .text = std::string(as_written(option))};
  if (next.name != custom_properties && next.name != autoscaling_settings) {
    next.entries.push_back({"", option});
    return put_named(options_, std::move(next));
  }
  const auto earlier = std::ranges::find(options_, next.name, &Option::name);
  if (earlier != options_.end()) next.entries = earlier->entries;
  check_map(option);
  for (const auto entry : map_entries(option)) {
    const std::string name = to_lower(entry.front().value);
    if (name == "capacity_mode") check_capacity_mode(entry);
    put_named(next.entries, Entry{name, entry});
  }
  if (earlier != options_.end()) {
    std::vector<std::string_view> texts;
    texts.reserve(next.entries.size());
    for (const Entry& entry : next.entries) texts.push_back(as_written(entry.lexemes));
    next.text = fmt::format("{} = {{{}}}", option.front().source, fmt::join(texts, ", "));
  }
  put_named(options_, std::move(next));
}

std::span<const Lexeme> TableOptions::entry_of(std::string_view option, std::string_view entry) const {
  const auto named = std::ranges::find(options_, option, &Option::name);
  if (named == options_.end()) return {};
  const auto within = std::ranges::find(named->entries, entry, &Entry::name);
  return within == named->entries.end() ? std::span<const Lexeme>() : within->lexemes;
}

const Lexeme* TableOptions::find(std::string_view option, std::string_view entry, std::string_view name) const {
  return setting(entry_of(option, entry), name);
}

bool TableOptions::has_value(std::string_view option, std::string_view entry, std::string_view name,
                             std::string_view value) const {
  const Lexeme* found = find(option, entry, name);
  return found != nullptr && to_lower(found->value) == value;
}

std::optional<uint64_t> TableOptions::max_units(std::string_view kind) const {
  if (has_value(custom_properties, "capacity_mode", "throughput_mode", "pay_per_request")) return std::nullopt;
  const std::string units_name = fmt::format("{}_capacity_units", kind);
  const CapacitySettings shared{
      find(custom_properties, "capacity_mode", units_name),
      entry_of(autoscaling_settings, fmt::format("provisioned_{}_capacity_autoscaling_update", kind))};
  std::optional<uint64_t> lowest = shared.most_units();
  if (kind != "read") return lowest;
  std::map<std::string, CapacitySettings> replicas;
  for (const auto region : map_entries(entry_of(custom_properties, "replica_updates"))) {
    if (const Lexeme* units = setting(region, units_name))
      replicas[region.front().value] = {units, shared.auto_scaling};
  }
  for (const auto region : map_entries(entry_of(autoscaling_settings, "replica_updates")))
    replicas.try_emplace(region.front().value, shared).first->second.auto_scaling = region;
  for (const auto& [region, replica] : replicas) {
    if (const std::optional<uint64_t> units = replica.most_units()) lowest = std::min(*units, lowest.value_or(*units));
  }
  return lowest;
}

void TableOptions::apply_to(Table& table) const {
  for (const Option& option : options_) table.options.push_back(with_line_feeds(option.text));
  constexpr std::string_view time_to_live = "default_time_to_live";
  table.has_ttl = has_value(custom_properties, "ttl", "status", "enabled") ||
                  (find(time_to_live, "", time_to_live) != nullptr && !has_value(time_to_live, "", time_to_live, "0"));
  table.has_client_timestamps = has_value(custom_properties, "client_side_timestamps", "status", "enabled");
  table.max_write_units = max_units("write");
  table.max_read_units = max_units("read");
}

Column* TableDraft::find(std::string_view name) {
  const auto found = std::ranges::find(table.columns, name, &Column::name);
  return found == table.columns.end() ? nullptr : &*found;
}

void TableDraft::add(Column column, size_t line) {
  if (find(column.name) != nullptr) throw schema_error(line, fmt::format("column '{}' is defined twice", column.name));
  if (table.columns.size() == max_columns) throw schema_error(line, "a table may have at most 4,096 columns");
  table.columns.push_back(std::move(column));
}

Column& TableDraft::existing(const std::string& name, size_t line) {
  if (Column* column = find(name)) return *column;
  throw schema_error(line, fmt::format("table '{}' has no column '{}'", table.name, name));
}

void TableDraft::drop(const std::string& name, size_t line) {
  if (std::ranges::contains(partition_key, name) || std::ranges::contains(clustering, name))
    throw schema_error(line, fmt::format("'{}' is in the PRIMARY KEY, and cannot be dropped", name));
  table.columns.erase(table.columns.begin() + (&existing(name, line) - table.columns.data()));
}

void TableDraft::rename(const std::string& from, const std::string& to, size_t line) {
  if (find(to) != nullptr) throw schema_error(line, fmt::format("column '{}' is defined twice", to));
  existing(from, line).name = to;
  std::ranges::replace(partition_key, from, to);
  std::ranges::replace(clustering, from, to);
}

Table TableDraft::finish() const {
  if (partition_key.empty()) throw schema_error(first_line, fmt::format("table '{}' has no PRIMARY KEY", table.name));
  Table whole = table;
  std::set<std::string> used;
  const auto position = [&](const std::string& column) {
    const auto found = std::ranges::find(table.columns, column, &Column::name);
    const auto wrong = [&](std::string_view how) {
      return schema_error(first_line, fmt::format("the PRIMARY KEY names '{}', which is {}", column, how));
    };
    if (found == table.columns.end()) throw wrong("not a column");
    if (!used.insert(column).second) throw wrong("already in it");
    if (found->is_static) throw wrong("static");
    return static_cast<size_t>(found - table.columns.begin());
  };
  for (const std::string& column : partition_key) whole.partition_key.push_back(position(column));
  for (const std::string& column : clustering) whole.clustering.push_back(position(column));
  options.apply_to(whole);
  return whole;
}

const TableDraft& choose_table(const std::vector<TableDraft>& drafts, std::string_view wanted,
                               const std::optional<Error>& likely_cause) {
  std::vector<std::string> names;
  std::vector<const TableDraft*> exact;
  std::vector<const TableDraft*> in_any_case;
  const std::string lower = to_lower(wanted);
  for (const TableDraft& draft : drafts) {
    const Table& table = draft.table;
    const std::string& name =
        names.emplace_back(table.keyspace.empty() ? table.name : table.keyspace + "." + table.name);
    if (wanted == name || wanted == qualified_name(table)) exact.push_back(&draft);
    if (wanted.empty() || lower == to_lower(table.name) || lower == to_lower(name)) in_any_case.push_back(&draft);
  }
  if (exact.size() == 1) return *exact.front();
  if (in_any_case.size() == 1) return *in_any_case.front();
  if (in_any_case.empty() && likely_cause) throw Error(*likely_cause);
  if (drafts.empty())
    throw Error(Errc::invalid_argument, "the schema has no CREATE TABLE statement, or drops every table");
  const std::string missing = in_any_case.empty() ? fmt::format(", but no table '{}'", wanted) : "";
  throw Error(Errc::invalid_argument,
              printable(fmt::format("the schema creates {}{}", fmt::join(names, ", "), missing)),
              "choose one of them with --table");
}

}  // namespace tailrace::cql
