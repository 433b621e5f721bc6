#include "tables/rows/field_finder.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t nowhere = SIZE_MAX;
constexpr size_t max_remembered_shapes = 1024;
constexpr size_t max_path_bytes = 1024;

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_punctuation(char c) { return (c & 0x80) == 0 && !is_upper(c) && (c < 'a' || c > 'z') && (c < '0' || c > '9'); }

void add_paths(const Field& field, const std::string& prefix, FieldPaths& out) {
  const std::string path = prefix + std::string(field.name.substr(0, max_path_bytes - prefix.size()));
  out.emplace_back(path, &field);
  if (field.form != Field::Form::object) return;
  const std::string inner = path.substr(0, max_path_bytes - 1) + ".";
  field.for_each_child([&](const Field& child) { add_paths(child, inner, out); });
}

bool lies_within(const Field* inner, const Field& outer) {
  return std::less()(&outer, inner) && std::less()(inner, outer.next_sibling());
}

/// The closest of the fields that match a name, and another that is just as close, if there is one.
struct Match {
  size_t distance = nowhere;
  size_t position = nowhere;
  size_t tie = nowhere;

  void offer(size_t other_distance, size_t other) {
    if (other_distance < distance) *this = {other_distance, other};
    if (other_distance == distance && other != position) tie = other;
  }
};

}  // namespace

std::string normalize_name(std::string_view name) {
  std::string lower = to_lower(name);
  std::erase_if(lower, is_punctuation);
  return lower;
}

void for_each_unused(const Row& row, std::span<const Field* const> used,
                     const std::function<void(const std::string& path, const Field&)>& visit) {
  const auto look_at = [&](const auto& self, const Field& field, const std::string& prefix) -> void {
    if (std::ranges::contains(used, &field)) return;
    const auto is_inside = [&field](const Field* each) { return lies_within(each, field); };
    const std::string path = prefix + std::string(field.name.substr(0, max_path_bytes));
    if (field.descendants == 0 || std::ranges::none_of(used, is_inside)) return visit(path, field);
    if (field.form == Field::Form::array) return;
    field.for_each_child([&, inner = path + "."](const Field& child) { self(self, child, inner); });
  };
  row.for_each_member([&](const Field& member) { look_at(look_at, member, ""); });
}

/// The fields of one row, by the names that they answer to.
class FieldFinder::NameIndex {
 public:
  explicit NameIndex(const Row& row) : all_(field_paths(row)) {
    for (size_t i = 0; i < all_.size(); ++i) {
      const std::string& path = all_[i].first;
      exact_[path].offer(0, i);
      normalized_[normalize_name(path)].offer(0, i);
      if (const size_t dot = path.rfind('.'); dot != std::string::npos)
        last_parts_[normalize_name(path.substr(dot))].push_back(i);
    }
    exact_.erase("");
    normalized_.erase("");
    last_parts_.erase("");
  }

  const std::string& path(size_t position) const { return all_[position].first; }

  /// The exact path is best, then one that differs in case or punctuation, then the last part of a path, the shallower
  /// the better.
  Match find(const std::string& name, NameMatch required) {
    if (exact_.contains(name)) return exact_[name];
    if (required == NameMatch::exact) return {};
    const Match whole = normalized_[normalize_name(name)];
    return whole.position == nowhere && required == NameMatch::path_or_last_part ? by_last_part(name, {}) : whole;
  }

  /// The field that the slot's ElementPath begins at, unless another field has a better claim to the slot's whole name.
  /// Punctuation need not match, so `tags[0]` could also be a field `tags0`: that counts only if `tags` is no array.
  Match find_array(const Slot& slot) {
    if (!slot.element || slot.match == NameMatch::exact || exact_.contains(slot.names.front())) return {};
    const NameMatch required = slot.column.empty() ? slot.match : NameMatch::whole_path;
    const Match array = find(slot.element->array, required);
    const bool is_array = array.position != nowhere && all_[array.position].second->form == Field::Form::array;
    return is_array || find(slot.names.front(), required).position == nowhere ? array : Match{};
  }

  /// Passes over the fields that are `taken`, and those inside them.
  Match by_last_part(const std::string& name, const std::set<size_t>& taken) {
    Match match;
    for (const size_t i : last_parts_[normalize_name(name)]) {
      const auto holds = [&](size_t other) { return other == i || lies_within(all_[i].second, *all_[other].second); };
      if (std::ranges::none_of(taken, holds)) match.offer(static_cast<size_t>(std::ranges::count(path(i), '.')), i);
    }
    return match;
  }

  /// The fields whose names are the first words of `name`. Another column's field counts only if a dot follows it, so
  /// that a null `status` does not delete `status_reason`.
  std::vector<size_t> parents(std::string_view name, bool only_at_dots, const std::set<size_t>& taken) {
    std::vector<size_t> positions;
    for (size_t end = 1; end < name.size(); ++end) {
      const bool ends_word = is_punctuation(name[end]) || (is_upper(name[end]) && !is_upper(name[end - 1]));
      if (!ends_word) continue;
      const size_t position = normalized_[normalize_name(name.substr(0, end))].position;
      if (position != nowhere && (name[end] == '.' || !(only_at_dots || taken.contains(position))))
        positions.push_back(position);
    }
    return positions;
  }

  void refuse_tie(const Match& match, std::string_view name, const Slot& slot) const {
    if (match.tie == nowhere || slot.match == NameMatch::exact) return;
    std::string remedy = "name one with --column NAME=FIELD for the sink, or --field for the advisor";
    if (slot.column.empty()) {
      remedy = slot.match == NameMatch::path_or_last_part
                   ? "give the whole path with --field COLUMN=FIELD or --time-field, or rename one"
                   : "name one by its exact path";
    }
    throw Error(Errc::invalid_argument,
                printable(fmt::format("both '{}' and '{}' could be '{}'", path(match.position), path(match.tie), name)),
                std::move(remedy));
  }

 private:
  FieldPaths all_;
  std::unordered_map<std::string, Match> exact_;
  std::unordered_map<std::string, Match> normalized_;
  std::unordered_map<std::string, std::vector<size_t>> last_parts_;
};

size_t FieldFinder::add_slot(std::vector<std::string> names, NameMatch match) {
  by_shape_.clear();
  latest_ = nullptr;
  std::optional<ElementPath> element = names.size() == 1 ? ElementPath::parse(names.front()) : std::nullopt;
  slots_.push_back({.names = std::move(names), .match = match, .element = std::move(element)});
  return slots_.size() - 1;
}

size_t FieldFinder::add_column_slot(std::string column, std::string source) {
  if (may_be_missing(source)) source.pop_back();
  const NameMatch match = source.empty() ? NameMatch::path_or_last_part : NameMatch::whole_path;
  const size_t slot = add_slot({source.empty() ? column : std::move(source)}, match);
  slots_[slot].column = std::move(column);
  return slot;
}

FieldFinder FieldFinder::with_same_slots() const {
  FieldFinder other;
  other.assumes_namesakes_ = assumes_namesakes_;
  for (const Slot& slot : slots_)
    other.slots_.push_back({.names = slot.names, .match = slot.match, .column = slot.column, .element = slot.element});
  return other;
}

FieldPaths field_paths(const Row& row) {
  FieldPaths all;
  row.for_each_member([&](const Field& member) { add_paths(member, "", all); });
  return all;
}

FieldFinder::Locations FieldFinder::search(const Row& row, bool is_exact) {
  NameIndex fields(row);
  Locations locations(slots_.size());
  const auto assign = [&](size_t index, size_t position) {
    locations[index].position = position;
    if (slots_[index].sources.size() < 4) slots_[index].sources.insert(fields.path(position));
  };

  // Each column first takes its own field. Only then can the rest look for parents and namesakes among what is left.
  std::set<size_t> taken;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (const Match array = fields.find_array(slot); array.position != nowhere) {
      fields.refuse_tie(array, slot.element->array, slot);
      assign(index, array.position);
      locations[index].is_array = true;
      continue;
    }
    for (const std::string& name : slot.names) {
      const NameMatch loosest = slot.column.empty() ? slot.match : NameMatch::whole_path;
      const Match match = fields.find(name, is_exact ? NameMatch::exact : loosest);
      if (match.position == nowhere) continue;
      fields.refuse_tie(match, name, slot);
      assign(index, match.position);
      if (slot.column.empty()) break;
      taken.insert(match.position);
      seen_fields_->note(slot.column, {.present = true, .at_top_level = !fields.path(match.position).contains('.')});
    }
  }
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    Location& location = locations[index];
    if (slot.column.empty() || location.position != nowhere) continue;
    const std::string& name = slot.names.front();
    const bool is_named = slot.match != NameMatch::path_or_last_part;
    location.parents = fields.parents(name, is_named || seen_fields_->of(slot.column).at_top_level, taken);
    const Match namesake = is_named ? Match{} : fields.by_last_part(name, taken);
    if (namesake.position == nowhere) continue;
    seen_fields_->note(slot.column, {.namesake = fields.path(namesake.position)});
    if (!assumes_namesakes_) continue;
    fields.refuse_tie(namesake, name, slot);
    assign(index, namesake.position);
    location.is_namesake = true;
  }
  return locations;
}

void FieldFinder::add_to_shape(const Field& field) {
  fields_.push_back(&field);
  shape_ += field.name;
  if (field.form == Field::Form::array) shape_ += '\xfd';  // UTF-8 never has this byte, nor the two below.
  if (field.form == Field::Form::object) {
    shape_ += '\xfe';
    field.for_each_child([&](const Field& child) { add_to_shape(child); });
  }
  shape_ += '\xff';
}

inline const Field* FieldFinder::field_at(const Location& location, const Slot& slot) const {
  for (const size_t parent : location.parents) {
    if (fields_[parent]->form == Field::Form::null) return fields_[parent];
  }
  if (location.position == nowhere) return &absent;
  if (!location.is_array || !slot.element) return fields_[location.position];
  const Field* element = slot.element->follow(*fields_[location.position]);
  if (element == nullptr) return &absent;
  if (!slot.column.empty() && !slot.value_is_noted) seen_fields_->note(slot.column, {.present = true});
  return element;
}

bool FieldFinder::repeats_latest_shape(const Row& row, bool is_exact) {
  if (latest_ == nullptr || latest_->is_exact != is_exact || latest_->field_count != row.fields.size()) return false;
  auto found = fields_.begin();
  for (const PlacedField& known : latest_->fields) {
    const Field& field = row.fields[known.position];
    const bool nests_alike = std::max(field.form, known.form) < Field::Form::array ||
                             (field.form == known.form && field.descendants == known.descendants);
    if (!nests_alike || field.name != known.name) return false;
    *found++ = &field;
  }
  return true;
}

void FieldFinder::look_up_shape(const Row& row, bool is_exact) {
  latest_ = nullptr;
  shape_.clear();
  if (is_exact) shape_ += '\xfc';
  fields_.clear();
  row.for_each_member([&](const Field& member) { add_to_shape(member); });
  auto known = by_shape_.find(shape_);
  if (known == by_shape_.end()) {
    Shape shape{.locations = search(row, is_exact), .is_exact = is_exact, .field_count = row.fields.size()};
    for (const Field* field : fields_) {
      shape.fields.push_back(
          {static_cast<size_t>(field - row.fields.data()), std::string(field->name), field->form, field->descendants});
    }
    if (by_shape_.size() == max_remembered_shapes) by_shape_.clear();
    known = by_shape_.emplace(shape_, std::move(shape)).first;
  }
  latest_ = &known->second;
}

std::span<const Field* const> FieldFinder::find_in(const Row& row, bool is_exact) {
  if (const uint64_t version = seen_fields_->version(); version != std::exchange(searched_at_version_, version)) {
    by_shape_.clear();
    latest_ = nullptr;
  }
  if (!repeats_latest_shape(row, is_exact)) look_up_shape(row, is_exact);
  values_.resize(slots_.size());
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    values_[index] = field_at(latest_->locations[index], slot);
    if (slot.column.empty() || slot.value_is_noted || !values_[index]->has_value()) continue;
    slot.value_is_noted = !latest_->locations[index].is_namesake;
    if (slot.value_is_noted) seen_fields_->note(slot.column, {.with_value = true});
  }
  return values_;
}

}  // namespace tailrace::keys
