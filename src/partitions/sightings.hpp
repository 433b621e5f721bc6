#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace tailrace::keys {

/// Where the fields of a table's columns have been found so far. Any thread may call.
class Sightings {
 public:
  struct Seen {
    /// The fewest levels of a path that were left out to match the column's name.
    size_t depth = SIZE_MAX;
    /// The first few at that depth.
    std::set<std::string> paths;
  };

  Seen of(const std::string& column) const {
    const std::scoped_lock lock(mutex_);
    const auto found = columns_.find(column);
    return found == columns_.end() ? Seen{} : found->second;
  }

  void note(const std::string& column, const std::string& path, size_t depth) {
    constexpr size_t max_paths = 8;
    const std::scoped_lock lock(mutex_);
    Seen& seen = columns_[column];
    if (depth < seen.depth) seen = {.depth = depth};
    if (depth == seen.depth && seen.paths.size() < max_paths && seen.paths.insert(path).second) ++version_;
  }

  /// Rises with each change.
  uint64_t version() const { return version_; }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Seen> columns_;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace tailrace::keys
