#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Traffic in the compact form that is replayed: 24 bytes a request, and 4 more for each column that might join the
/// key.
namespace tailrace::keys {

struct Event {
  int64_t time = 0;  ///< Epoch microseconds.
  uint32_t key = 0;
  uint32_t row = 0;
  uint32_t bytes = 0;  ///< 0 for a read of unstated size.
  uint16_t extra_units = 0;
  bool is_read = false;
};

/// Numbers the distinct keys, from 0.
class KeyTable {
 public:
  /// Gives each event the number of its key. Taking many at once lets their cache misses overlap.
  void intern(std::span<const std::string> keys, std::span<Event> events);
  std::string_view operator[](uint32_t id) const;
  size_t size() const { return places_.size(); }
  /// Frees what only `intern` needs.
  void seal() { slots_ = std::vector<Slot>(); }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t id = UINT32_MAX;
  };
  struct Place {
    uint32_t block = 0;
    uint32_t end = 0;
  };

  void grow();
  uint32_t intern(std::string_view key, uint32_t hash);

  std::vector<Slot> slots_;
  // In blocks, because one growing string would need twice its size while it moved.
  std::vector<std::string> blocks_;
  std::deque<Place> places_;
};

class Trace {
 public:
  void add(const Event& event, std::string_view key);
  /// Ends the adding. Until then the latest events have no key.
  void seal();

  KeyTable keys;
  std::vector<Event> events;

 private:
  void flush();

  std::vector<std::string> batch_ = std::vector<std::string>(64);
  size_t batched_ = 0;
};

/// A column's value in each row, as its Murmur3 token modulo `modulus`. That tells values apart, and gives exactly the
/// calculated shard for any number of shards that divides the modulus: all up to 22, and most round numbers beyond.
struct ColumnTrace {
  static constexpr uint32_t modulus = 16U * 27 * 25 * 7 * 11 * 13 * 17 * 19;
  static constexpr uint32_t unknown = UINT32_MAX;

  std::string name;
  size_t column = 0;
  std::vector<uint32_t> residues;
  bool in_every_write = true;
  uint64_t write_bytes = 0;  ///< Of its values, in all writes together.
};

struct Traffic {
  std::vector<Trace> traces;  ///< One for each layout.
  std::vector<ColumnTrace> columns;
  std::vector<uint32_t> sort_keys;  ///< A hash of each row's whole sort key, or `ColumnTrace::unknown`.
  uint64_t rows = 0;
  uint64_t writes = 0;
};

}  // namespace tailrace::keys
