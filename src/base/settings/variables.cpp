#include "base/settings/variables.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <unistd.h>

#include "base/text.hpp"

namespace tailrace {
namespace {

constexpr std::string_view variable_prefix = "TAILRACE_";

std::string folded(std::string_view name) {
  std::string text = to_lower(name);
  std::erase_if(text, [](char letter) { return letter == '_' || letter == '.'; });
  return text;
}

/// With the folded name in `name`.
std::vector<SettingVariable> our_variables() {
  std::vector<SettingVariable> found;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (!text.starts_with(variable_prefix) || equals >= text.size() - 1) continue;
    const std::string_view variable = text.substr(0, equals);
    found.push_back(
        {std::string(variable), folded(variable.substr(variable_prefix.size())), std::string(text.substr(equals + 1))});
  }
  return found;
}

}  // namespace

std::vector<SettingVariable> find_variables(std::span<const std::string_view> names) {
  std::vector<SettingVariable> found;
  for (SettingVariable& each : our_variables()) {
    const auto name = std::ranges::find(names, each.name, folded);
    if (name == names.end()) continue;
    each.name = *name;
    found.push_back(std::move(each));
  }
  return found;
}

std::vector<std::string> misspelt_variables(std::span<const std::string_view> names) {
  // Any two short words are nearly the same.
  constexpr size_t shortest_name = 7;
  const auto known = names | std::views::transform(folded) | std::ranges::to<std::vector>();
  const std::vector<std::string_view> candidates(known.begin(), known.end());
  std::vector<std::string> warnings;
  for (const SettingVariable& each : our_variables()) {
    const std::optional<std::string_view> guess = closest_match(each.name, candidates);
    if (!guess || *guess == each.name || each.name.size() < shortest_name) continue;
    warnings.push_back(fmt::format("{} is no setting, and is ignored; did you mean '{}'?", each.variable,
                                   *std::ranges::find(names, *guess, folded)));
  }
  return warnings;
}

}  // namespace tailrace
