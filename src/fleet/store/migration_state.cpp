#include "fleet/store/migration_state.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "tailrace/error.hpp"

namespace tailrace::fleet {
namespace {

constexpr size_t history_length = 10;

struct Format {
  const char* key;
  const char* kind;
  const char* attribute;
  std::string_view prefix;
  std::array<std::string_view, 5> names;
};

constexpr Format table_format{"TableMigration3.5",
                              "TABLE_MIGRATION",
                              "tm",
                              "TABLE_MIGRATION_STATUS_",
                              {"UNKNOWN", "INIT", "DEPLOYED", "PENDING", "COMPLETE"}};
constexpr Format version_format{"Migration3.0",
                                "CLIENT_VERSION_MIGRATION",
                                "cv",
                                "CLIENT_VERSION_",
                                {"INIT", "UPGRADE_FROM_2X", "2X", "3X_WITH_ROLLBACK", "3X"}};

template <class State>
constexpr const Format& format = std::same_as<State, TableStatus> ? table_format : version_format;

template <class State>
Item attributes_of(const Transition<State>& transition) {
  return {{format<State>.attribute, fmt::format("{}{}", format<State>.prefix, name_of(transition.state))},
          {"mb", transition.by},
          {"mts", epoch_millis(transition.at)}};
}

template <class State>
std::optional<Transition<State>> read_transition(const Item& item) {
  const Format& stored = format<State>;
  const std::string text = dynamodb::find_text(item, stored.attribute);
  const auto millis = dynamodb::find_number<int64_t>(item, "mts");
  if (!text.starts_with(stored.prefix) || !millis) return std::nullopt;
  const auto* name = std::ranges::find(stored.names, text.substr(stored.prefix.size()));
  if (name == stored.names.end()) return std::nullopt;
  return Transition<State>{static_cast<State>(name - stored.names.begin()), dynamodb::find_text(item, "mb"),
                           from_epoch_millis(*millis)};
}

}  // namespace

std::string_view name_of(TableStatus status) { return table_format.names.at(static_cast<size_t>(status)); }
std::string_view name_of(ClientVersion version) { return version_format.names.at(static_cast<size_t>(version)); }

template <class State>
const char* StateItem<State>::key() {
  return format<State>.key;
}

template <class State>
const char* StateItem<State>::state_attribute() {
  return format<State>.attribute;
}

template <class State>
StateItem<State> StateItem<State>::read(const Item& item) {
  const auto current = read_transition<State>(item);
  if (!current)
    throw Error(Errc::corrupt_data, fmt::format("the item '{}' holds no state that this release knows", key()),
                "repair it, or upgrade Tailrace");
  StateItem state{*current, {}, item};
  for (const AttributeValue& entry : dynamodb::find_or_empty<AttributeValue::List>(item, "h")) {
    const Item* attributes = entry.get_if<Item>();
    if (const auto earlier = attributes != nullptr ? read_transition<State>(*attributes) : std::nullopt)
      state.history.push_back(*earlier);
  }
  return state;
}

template <class State>
StateItem<State> StateItem<State>::first(Transition<State> transition) {
  const StateItem origin{
      {State::init, transition.by, transition.at}, {}, {{"leaseKey", key()}, {"entityType", format<State>.kind}}};
  return origin.then(std::move(transition));
}

template <class State>
StateItem<State> StateItem<State>::then(Transition<State> transition) const {
  StateItem next{std::move(transition), history, item};
  next.history.insert(next.history.begin(), *this);
  next.history.resize(std::min(next.history.size(), history_length));
  AttributeValue::List entries;
  for (const Transition<State>& earlier : next.history) entries.emplace_back(attributes_of(earlier));
  next.item["h"] = std::move(entries);
  for (auto& [name, value] : attributes_of<State>(next)) next.item[name] = std::move(value);
  return next;
}

template struct StateItem<TableStatus>;
template struct StateItem<ClientVersion>;

}  // namespace tailrace::fleet
