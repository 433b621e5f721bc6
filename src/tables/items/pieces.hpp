#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "tables/items/format.hpp"

namespace tailrace::items {

/// Whether a generation or a part began by then.
inline bool is_before(std::string_view id, WallTime cutoff) { return time_of(id).value_or(WallTime::max()) <= cutoff; }

/// The chunks or the objects that may be garbage, and the marks beside them, each by the id of its part. What is left
/// in `keys` and `marks` at the end is removed.
template <class Key>
struct Pieces {
  std::multimap<std::string, Key> keys;
  std::multimap<std::string, Key> marks;
  std::map<std::string, WallTime> unused_since;
  /// One key of each part that is kept, and has no mark yet.
  std::map<std::string, Key> unmarked;
  /// The parts that are still in their grace.
  std::set<std::string> waiting;

  /// The id must be one of ours.
  void note(const std::string& part, Key key, WallTime cutoff) {
    if (is_before(part, cutoff)) {
      keys.emplace(part, std::move(key));
    } else {
      waiting.insert(part);
    }
  }

  /// A mark from before the table was made says nothing of this table, which may have been restored with the head.
  void note_mark(const std::string& part, Key key, WallTime since, WallTime table_created) {
    marks.emplace(part, std::move(key));
    if (since >= table_created) unused_since[part] = std::max(unused_since[part], since);
  }

  /// For a part that is in use. Its marks go, so that its wait begins afresh once it is unused again.
  void spare(const std::string& part) {
    keys.erase(part);
    waiting.erase(part);
    unmarked.erase(part);
  }

  /// For a part that is unused, but must stay. Its marks stay with it.
  void keep(const std::string& part) {
    if (const auto key = keys.find(part); key != keys.end() && !unused_since.contains(part)) unmarked.insert(*key);
    keys.erase(part);
    marks.erase(part);
  }

  /// Keeps the parts that were not marked by `cutoff`.
  void hold_back(WallTime cutoff) {
    for (const auto& [part, key] : keys) {
      if (latest_use(part) > cutoff) waiting.insert(part);
    }
    for (const std::string& part : waiting) keep(part);
  }

  /// A part without a mark may have been in use a moment ago, however long ago it was written.
  WallTime latest_use(const std::string& part) const {
    const auto marked = unused_since.find(part);
    return marked == unused_since.end() ? WallTime::max() : marked->second;
  }
};

}  // namespace tailrace::items
