#include "tables/rows/element_path.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tables/rows/field_finder.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

const Field* element_at(const Field& array, std::string_view step) {
  std::optional<int64_t> index = parse_number<int64_t>(step);
  if (!index) return nullptr;
  if (*index < 0) array.for_each_child([&](const Field&) { ++*index; });
  for (const Field* child = &array + 1; child != array.next_sibling(); child = child->next_sibling()) {
    if ((*index)-- == 0) return child;
    if (*index < 0) break;
  }
  return nullptr;
}

const Field* member_named(const Field& object, std::string_view name) {
  const std::string wanted = normalize_name(name);
  const Field* exact = nullptr;
  std::vector<const Field*> similar;
  object.for_each_child([&](const Field& child) {
    if (child.name == name) exact = &child;
    if (!wanted.empty() && normalize_name(child.name) == wanted) similar.push_back(&child);
  });
  if (exact != nullptr || similar.empty()) return exact;
  if (similar.size() == 1) return similar.front();
  throw Error(
      Errc::invalid_argument,
      printable(fmt::format("both '{:.60}' and '{:.60}' could be '{}'", similar[0]->name, similar[1]->name, name)),
      "name one by its exact path");
}

}  // namespace

std::optional<ElementPath> ElementPath::parse(std::string_view path) {
  ElementPath parsed;
  for (size_t start = 0; (start = path.find_first_of(".[", start)) != std::string_view::npos;) {
    const bool in_brackets = path[start] == '[';
    const size_t end = std::min(path.find_first_of(in_brackets ? "]" : ".[", start + 1), path.size());
    const std::string_view step = path.substr(start + 1, end - start - 1);
    if (in_brackets && end == path.size()) return std::nullopt;
    const bool is_index = all_digits(step.substr(in_brackets && step.starts_with('-') ? 1 : 0));
    if (parsed.steps.empty()) parsed.array = path.substr(0, start);
    if (is_index || !parsed.steps.empty()) parsed.steps.emplace_back(step);
    start = end;
  }
  return parsed.steps.empty() ? std::nullopt : std::optional(parsed);
}

const Field* ElementPath::follow(const Field& start) const {
  const Field* field = &start;
  for (const std::string& step : steps) {
    if (field == nullptr || field->form == Field::Form::null) break;
    field = field->form == Field::Form::array ? element_at(*field, step) : member_named(*field, step);
  }
  return field;
}

}  // namespace tailrace::keys
