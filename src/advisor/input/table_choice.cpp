#include "advisor/input/table_choice.hpp"

#include <utility>

#include <fmt/ranges.h>

#include "advisor/request_fields.hpp"

namespace tailrace::keys {

TableChoice::Decision TableChoice::decide(std::string_view table) {
  constexpr size_t max_names_kept = 20;
  if (table.empty()) return Decision::take;
  if (table == wanted_) {
    has_seen_wanted_ = true;
    return std::exchange(on_trial_, {}).empty() ? Decision::take : Decision::take_in_place_of_the_others;
  }
  if (allows_trial_ && !has_seen_wanted_ && others_.empty()) on_trial_ = table;
  if (others_.size() < max_names_kept && !others_.contains(table)) others_.emplace(table);
  return table == on_trial_ ? Decision::take : Decision::leave;
}

std::optional<std::string> TableChoice::conclude() const {
  if (others_.empty()) return std::nullopt;
  const std::string others = fmt::format("{:.400}", fmt::to_string(fmt::join(others_, ", ")));
  if (has_seen_wanted_)
    return fmt::format("Only the events of the table {} count, and not those of {}.", wanted_, others);
  if (is_on_trial() && others_.size() == 1) return fmt::format("The events are those of the table {}.", others);
  refuse(fmt::format("the traffic has no events of the table '{}', but of {}", wanted_, others),
         "choose one with --traffic-table");
}

}  // namespace tailrace::keys
