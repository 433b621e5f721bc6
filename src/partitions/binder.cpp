#include "partitions/binder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t nowhere = SIZE_MAX;
constexpr size_t max_remembered = 1024;
constexpr size_t max_path_bytes = 1024;

/// Makes `Device ID`, `deviceId` and `device_id` the same.
std::string loosen(std::string_view name) {
  std::string loose = to_lower(name);
  std::erase_if(loose, [](char c) { return (c & 0x80) == 0 && (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return loose;
}

void add_paths(const Field& field, const std::string& prefix, std::vector<std::pair<std::string, const Field*>>& out) {
  const std::string path = prefix + std::string(field.name.substr(0, max_path_bytes - prefix.size()));
  out.emplace_back(path, &field);
  if (field.form != Field::Form::object) return;
  const std::string inner = path.substr(0, max_path_bytes - 1) + ".";
  field.for_each_child([&](const Field& child) { add_paths(child, inner, out); });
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

size_t Binder::want(std::vector<std::string> names, Fit fit) {
  bindings_.clear();
  latest_ = nullptr;
  slots_.push_back({.names = std::move(names), .fit = fit});
  return slots_.size() - 1;
}

Binder Binder::fresh() const {
  Binder other;
  for (const Slot& slot : slots_) other.want(slot.names, slot.fit);
  return other;
}

std::vector<std::pair<std::string, const Field*>> Binder::paths(const Row& row) {
  std::vector<std::pair<std::string, const Field*>> all;
  row.for_each_member([&](const Field& member) { add_paths(member, "", all); });
  return all;
}

Binder::Binding Binder::search(const Row& row) {
  const auto all = paths(row);
  // The exact path is best, then a loose one, then the last part of a path, the shallower the better.
  std::unordered_map<std::string, Match> exact;
  std::unordered_map<std::string, Match> loose;
  for (size_t i = 0; i < all.size(); ++i) {
    const std::string& path = all[i].first;
    exact[path].offer(0, i);
    loose[loosen(path)].offer(0, i);
    if (const size_t dot = path.rfind('.'); dot != std::string::npos) {
      loose[loosen(path.substr(dot))].offer(static_cast<size_t>(std::ranges::count(path, '.')), i);
    }
  }
  exact.erase("");
  loose.erase("");

  Binding binding;
  for (Slot& slot : slots_) {
    Match match;
    for (const std::string& name : slot.names) {
      if (exact.contains(name)) {
        match = exact[name];
      } else if (const Match near = loose[loosen(name)];
                 slot.fit == Fit::loose || (slot.fit == Fit::whole_path && near.distance == 0)) {
        match = near;
      }
      if (match.rival != nowhere && slot.fit != Fit::exact) {
        throw Error(Errc::invalid_argument,
                    printable(fmt::format("both '{}' and '{}' could be '{}'", all[match.position].first,
                                          all[match.rival].first, name)),
                    slot.fit == Fit::loose
                        ? "give the whole path with --field COLUMN=FIELD or --time-field, or rename one"
                        : "name one with --column NAME=FIELD");
      }
      if (match.position != nowhere) break;
    }
    binding.push_back(match.position);
    if (match.position != nowhere && slot.sources.size() < 4) slot.sources.insert(all[match.position].first);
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

  if (latest_ == nullptr || latest_->first != shape_) {
    latest_ = nullptr;
    if (bindings_.size() == max_remembered) bindings_.clear();
    auto known = bindings_.find(shape_);
    if (known == bindings_.end()) known = bindings_.emplace(shape_, search(row)).first;
    latest_ = &*known;
  }
  values_.resize(slots_.size());
  std::ranges::transform(latest_->second, values_.begin(),
                         [this](size_t position) { return position == nowhere ? &absent : named_[position]; });
  return values_;
}

}  // namespace tailrace::keys
