#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace tailrace::keys {

/// What the rows so far have shown of the fields of a table's columns. Any thread may call.
class SeenFields {
 public:
  struct Seen {
    bool operator==(const Seen&) const = default;

    /// A row has had the column's field, if only as null.
    bool present = false;
    bool with_value = false;
    /// A row has had it at its top level, not inside an object.
    bool at_top_level = false;
    /// The path of the first namesake, in a row that lacked the field.
    std::string namesake{};
  };

  Seen of(const std::string& column) const {
    const std::scoped_lock lock(mutex_);
    const auto found = columns_.find(column);
    return found == columns_.end() ? Seen{} : found->second;
  }

  void note(const std::string& column, const Seen& more) {
    const std::scoped_lock lock(mutex_);
    Seen& seen = columns_[column];
    const Seen merged{seen.present || more.present, seen.with_value || more.with_value,
                      seen.at_top_level || more.at_top_level, seen.namesake.empty() ? more.namesake : seen.namesake};
    if (merged == seen) return;
    seen = merged;
    ++version_;
  }

  /// Rises with each change.
  uint64_t version() const { return version_; }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Seen> columns_;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace tailrace::keys
