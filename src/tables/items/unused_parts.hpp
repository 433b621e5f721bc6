#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "tables/items/format.hpp"

namespace tailrace::items {

/// Whether a generation or a part began by then.
inline bool is_before(std::string_view id, WallTime cutoff) { return time_of(id).value_or(WallTime::max()) <= cutoff; }

/// The chunks or the objects that may be garbage, and the marks beside them, each by the id of its part. The collector
/// takes out what must stay, and removes what is left in `keys` and `marks`.
template <class Key>
struct UnusedParts {
  std::multimap<std::string, Key> keys;
  std::multimap<std::string, Key> marks;
  /// The time in each part's latest mark.
  std::map<std::string, WallTime> unused_since;
  /// One key of each part that is kept, and has no mark yet.
  std::map<std::string, Key> to_mark;
  std::set<std::string> in_grace;

  /// The id must be one of ours.
  void add(const std::string& part, Key key, WallTime cutoff) {
    if (is_before(part, cutoff)) {
      keys.emplace(part, std::move(key));
    } else {
      in_grace.insert(part);
    }
  }

  /// A mark from before the table was made says nothing of this table, which may have been restored with the head.
  void add_mark(const std::string& part, Key key, WallTime since, WallTime table_created) {
    marks.emplace(part, std::move(key));
    if (since >= table_created) unused_since[part] = std::max(unused_since[part], since);
  }

  /// Its marks are removed, so that its wait begins afresh once it is unused again.
  void keep_in_use(const std::string& part) {
    keys.erase(part);
    in_grace.erase(part);
    to_mark.erase(part);
  }

  /// Its marks stay with it, and it gets one if it has none.
  void keep_unused(const std::string& part) {
    if (const auto key = keys.find(part); key != keys.end() && !unused_since.contains(part)) to_mark.insert(*key);
    keys.erase(part);
    marks.erase(part);
  }

  void keep_unless_marked_by(WallTime cutoff) {
    for (const auto& [part, key] : keys) {
      if (latest_use(part) > cutoff) in_grace.insert(part);
    }
    for (const std::string& part : in_grace) keep_unused(part);
  }

  /// A part without a mark may have been in use a moment ago, however long ago it was written.
  WallTime latest_use(const std::string& part) const {
    const auto marked = unused_since.find(part);
    return marked == unused_since.end() ? WallTime::max() : marked->second;
  }
};

}  // namespace tailrace::items
