#include "tables/rows/binder.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t nowhere = SIZE_MAX;
constexpr size_t max_remembered = 1024;
constexpr size_t max_path_bytes = 1024;

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_punctuation(char c) { return (c & 0x80) == 0 && !is_upper(c) && (c < 'a' || c > 'z') && (c < '0' || c > '9'); }

void add_paths(const Field& field, const std::string& prefix, std::vector<std::pair<std::string, const Field*>>& out) {
  const std::string path = prefix + std::string(field.name.substr(0, max_path_bytes - prefix.size()));
  out.emplace_back(path, &field);
  if (field.form != Field::Form::object) return;
  const std::string inner = path.substr(0, max_path_bytes - 1) + ".";
  field.for_each_child([&](const Field& child) { add_paths(child, inner, out); });
}

bool lies_within(const Field* inner, const Field& outer) {
  return std::less()(&outer, inner) && std::less()(inner, outer.next_sibling());
}

struct Match {
  size_t distance = nowhere;
  size_t position = nowhere;
  size_t rival = nowhere;

  void offer(size_t other_distance, size_t other) {
    if (other_distance < distance) *this = {other_distance, other};
    if (other_distance == distance && other != position) rival = other;
  }
};

}  // namespace

std::string loosen(std::string_view name) {
  std::string loose = to_lower(name);
  std::erase_if(loose, is_punctuation);
  return loose;
}

void for_each_unused(const Row& row, std::span<const Field* const> used,
                     const std::function<void(const std::string& path, const Field&)>& visit) {
  const auto look_at = [&](const auto& self, const Field& field, const std::string& prefix) -> void {
    if (std::ranges::contains(used, &field)) return;
    const auto is_inside = [&field](const Field* each) { return lies_within(each, field); };
    const std::string path = prefix + std::string(field.name.substr(0, max_path_bytes));
    if (field.descendants == 0 || std::ranges::none_of(used, is_inside)) return visit(path, field);
    field.for_each_child([&, inner = path + "."](const Field& child) { self(self, child, inner); });
  };
  row.for_each_member([&](const Field& member) { look_at(look_at, member, ""); });
}

/// The fields of one row, by the names that they answer to.
class Binder::Search {
 public:
  explicit Search(const Row& row) : all_(paths(row)) {
    for (size_t i = 0; i < all_.size(); ++i) {
      const std::string& path = all_[i].first;
      exact_[path].offer(0, i);
      loose_[loosen(path)].offer(0, i);
      if (const size_t dot = path.rfind('.'); dot != std::string::npos)
        last_parts_[loosen(path.substr(dot))].push_back(i);
    }
    exact_.erase("");
    loose_.erase("");
    last_parts_.erase("");
  }

  const std::string& path(size_t position) const { return all_[position].first; }

  /// The exact path is best, then a loose one, then the last part of a path, the shallower the better.
  Match find(const std::string& name, Fit fit) {
    if (exact_.contains(name)) return exact_[name];
    if (fit == Fit::exact) return {};
    const Match whole = loose_[loosen(name)];
    return whole.position == nowhere && fit == Fit::loose ? by_last_part(name, {}) : whole;
  }

  Match by_last_part(const std::string& name, const std::set<size_t>& taken) {
    Match match;
    for (const size_t i : last_parts_[loosen(name)]) {
      const auto holds = [&](size_t other) { return other == i || lies_within(all_[i].second, *all_[other].second); };
      if (std::ranges::none_of(taken, holds)) match.offer(static_cast<size_t>(std::ranges::count(path(i), '.')), i);
    }
    return match;
  }

  /// The fields that are named as the first words of `name`. A column's own field is no parent unless a dot says so:
  /// a null `status` must not delete `status_reason`.
  std::vector<size_t> parents(std::string_view name, bool only_at_dots, const std::set<size_t>& taken) {
    std::vector<size_t> positions;
    for (size_t end = 1; end < name.size(); ++end) {
      const bool ends_word = is_punctuation(name[end]) || (is_upper(name[end]) && !is_upper(name[end - 1]));
      if (!ends_word) continue;
      const size_t position = loose_[loosen(name.substr(0, end))].position;
      if (position != nowhere && (name[end] == '.' || !(only_at_dots || taken.contains(position))))
        positions.push_back(position);
    }
    return positions;
  }

  void refuse_rival(const Match& match, std::string_view name, const Slot& slot) const {
    if (match.rival == nowhere || slot.fit == Fit::exact) return;
    std::string remedy = "name one with --column NAME=FIELD for the sink, or --field for the advisor";
    if (slot.column.empty()) {
      remedy = slot.fit == Fit::loose ? "give the whole path with --field COLUMN=FIELD or --time-field, or rename one"
                                      : "name one by its exact path";
    }
    throw Error(
        Errc::invalid_argument,
        printable(fmt::format("both '{}' and '{}' could be '{}'", path(match.position), path(match.rival), name)),
        std::move(remedy));
  }

 private:
  std::vector<std::pair<std::string, const Field*>> all_;
  std::unordered_map<std::string, Match> exact_;
  std::unordered_map<std::string, Match> loose_;
  std::unordered_map<std::string, std::vector<size_t>> last_parts_;
};

size_t Binder::want(std::vector<std::string> names, Fit fit) {
  bindings_.clear();
  latest_ = nullptr;
  slots_.push_back({.names = std::move(names), .fit = fit});
  return slots_.size() - 1;
}

size_t Binder::want_column(std::string column, std::string source) {
  if (may_be_missing(source)) source.pop_back();
  const Fit fit = source.empty() ? Fit::loose : Fit::whole_path;
  const size_t slot = want({source.empty() ? column : std::move(source)}, fit);
  slots_[slot].column = std::move(column);
  return slot;
}

Binder Binder::fresh() const {
  Binder other;
  other.assumes_namesakes_ = assumes_namesakes_;
  for (const Slot& slot : slots_) other.slots_.push_back({.names = slot.names, .fit = slot.fit, .column = slot.column});
  return other;
}

std::vector<std::pair<std::string, const Field*>> Binder::paths(const Row& row) {
  std::vector<std::pair<std::string, const Field*>> all;
  row.for_each_member([&](const Field& member) { add_paths(member, "", all); });
  return all;
}

Binder::Binding Binder::search(const Row& row) {
  Search fields(row);
  Binding binding(slots_.size());
  const auto settle = [&](size_t index, size_t position) {
    binding[index].position = position;
    if (slots_[index].sources.size() < 4) slots_[index].sources.insert(fields.path(position));
  };

  std::set<size_t> taken;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    for (const std::string& name : slot.names) {
      const Match match = fields.find(name, slot.column.empty() ? slot.fit : Fit::whole_path);
      if (match.position == nowhere) continue;
      fields.refuse_rival(match, name, slot);
      settle(index, match.position);
      if (slot.column.empty()) break;
      taken.insert(match.position);
      sightings_->note(slot.column, {.present = true, .flat = !fields.path(match.position).contains('.')});
    }
  }
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    Place& place = binding[index];
    if (slot.column.empty() || place.position != nowhere) continue;
    const std::string& name = slot.names.front();
    const bool is_named = slot.fit != Fit::loose;
    place.parents = fields.parents(name, is_named || sightings_->of(slot.column).flat, taken);
    const Match namesake = is_named ? Match{} : fields.by_last_part(name, taken);
    if (namesake.position == nowhere) continue;
    sightings_->note(slot.column, {.namesake = fields.path(namesake.position)});
    if (!assumes_namesakes_) continue;
    fields.refuse_rival(namesake, name, slot);
    settle(index, namesake.position);
    place.is_namesake = true;
  }
  return binding;
}

void Binder::describe(const Field& field) {
  named_.push_back(&field);
  shape_ += field.name;
  if (field.form == Field::Form::object) {
    shape_ += '\xfe';  // UTF-8 never has this byte, nor the one below.
    field.for_each_child([&](const Field& child) { describe(child); });
  }
  shape_ += '\xff';
}

std::span<const Field* const> Binder::bind(const Row& row) {
  shape_.clear();
  named_.clear();
  row.for_each_member([&](const Field& member) { describe(member); });

  if (const uint64_t version = sightings_->version(); version != std::exchange(version_, version)) {
    bindings_.clear();
    latest_ = nullptr;
  }
  if (latest_ == nullptr || latest_->first != shape_) {
    latest_ = nullptr;
    if (bindings_.size() == max_remembered) bindings_.clear();
    auto known = bindings_.find(shape_);
    if (known == bindings_.end()) known = bindings_.emplace(shape_, search(row)).first;
    latest_ = &*known;
  }
  values_.resize(slots_.size());
  std::ranges::transform(latest_->second, values_.begin(), [this](const Place& place) {
    for (const size_t parent : place.parents) {
      if (named_[parent]->form == Field::Form::null) return named_[parent];
    }
    return place.position == nowhere ? &absent : named_[place.position];
  });
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.column.empty() || slot.value_is_noted || !values_[index]->has_value()) continue;
    slot.value_is_noted = !latest_->second[index].is_namesake;
    if (slot.value_is_noted) sightings_->note(slot.column, {.with_value = true});
  }
  return values_;
}

}  // namespace tailrace::keys
