#include "advisor/schemas/choice.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "advisor/schemas/capacity.hpp"
#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

using Choices = std::vector<const ListedTable*>;

Choices tables_where(const TableList& list, const std::function<bool(const ListedTable&)>& matches) {
  Choices found;
  for (const ListedTable& table : list.tables) {
    if (matches(table)) found.push_back(&table);
  }
  return found;
}

/// A closer kind of match hides the looser ones.
Choices tables_called(const TableList& list, std::string_view wanted) {
  const std::string lower = to_lower(wanted);
  const auto is_loosely = [&](const std::string& name) { return to_lower(name) == lower; };
  const std::array<std::function<bool(const ListedTable&)>, 3> tests{
      [&](const ListedTable& table) { return table.id == wanted || table.name == wanted; },
      [&](const ListedTable& table) { return std::ranges::contains(table.aliases, wanted); },
      [&](const ListedTable& table) {
        return is_loosely(table.id) || is_loosely(table.name) || std::ranges::any_of(table.aliases, is_loosely);
      }};
  for (const auto& test : tests) {
    Choices found = tables_where(list, test);
    // An id must be able to settle any tie.
    if (const auto by_id = std::ranges::find(found, wanted, &ListedTable::id);
        by_id != found.end() && (*by_id)->name != wanted)
      return {*by_id};
    // Templates define one table twice, under opposite conditions.
    if (std::ranges::any_of(found, &ListedTable::is_created))
      std::erase_if(found, [](const ListedTable* table) { return !table->is_created; });
    if (!found.empty()) return found;
  }
  return {};
}

std::string names_of(const Choices& tables) {
  constexpr size_t max_listed = 100;
  std::vector<std::string> names;
  for (const ListedTable* table : tables) {
    if (names.size() == max_listed)
      return fmt::format("{} and {} more", fmt::join(names, ", "), tables.size() - max_listed);
    const bool has_two = !table->name.empty() && table->name != table->id;
    names.push_back(has_two ? fmt::format("{} ({})", table->id, table->name) : table->id);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

const ListedTable& choose(const TableList& list, std::string_view wanted) {
  const auto refusal = [&](std::string cause, std::string remedy) {
    if (!list.unread.empty()) cause += fmt::format(" ({})", list.unread.front());
    return Error(Errc::invalid_argument, printable(cause), std::move(remedy));
  };
  if (list.tables.empty()) throw refusal(list.cause_if_empty, list.remedy_if_empty);
  const Choices all = tables_where(list, [](const ListedTable&) { return true; });
  const Choices found = wanted.empty() ? all : tables_called(list, wanted);
  if (found.size() == 1) return *found.front();
  const std::string remedy = "choose one of them with --table";
  if (found.empty()) throw refusal(fmt::format("the schema has no table '{}', only {}", wanted, names_of(all)), remedy);
  const std::string called = wanted.empty() ? "" : fmt::format(" called '{}'", wanted);
  throw refusal(fmt::format("the schema has {} tables{}: {}", found.size(), called, names_of(found)), remedy);
}

}  // namespace

TableDefinition read_chosen_table(const TableList& list, std::string_view wanted) {
  const ListedTable& table = choose(list, wanted);
  try {
    TableDefinition definition = table.read();
    for (const std::string& part : list.unread) add_sentence(definition.notes, fmt::format("In the schema, {}.", part));
    return definition;
  } catch (const Error& error) {
    throw Error(error.code(), printable(fmt::format("table '{}' in the schema: {}", table.id, error.cause())),
                error.remedy());
  }
}

}  // namespace tailrace::keys::schemas
