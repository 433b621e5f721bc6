#include "advisor/overwrites.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

/// One of the table's writes, by its position among the requests.
struct WriteToItem {
  uint64_t item = 0;
  uint32_t position = 0;
};

/// By item, and for each item in order of time.
std::vector<WriteToItem> writes_by_item(const Traffic& traffic) {
  const std::span<const Request> requests = traffic.logs.front().requests;
  std::vector<WriteToItem> writes;
  writes.reserve(traffic.writes + traffic.extra_rows);
  for (uint32_t position = 0; position < requests.size(); ++position) {
    const Request& request = requests[position];
    const uint32_t sort_key = traffic.sort_keys[request.row];
    if (request.effect != Effect::none && sort_key != CandidateColumn::unknown)
      writes.push_back({(uint64_t{request.key} << 32) | sort_key, position});
  }
  std::ranges::sort(writes, [&](const WriteToItem& a, const WriteToItem& b) {
    if (a.item != b.item) return a.item < b.item;
    return std::tie(requests[a.position].time, a.position) < std::tie(requests[b.position].time, b.position);
  });
  return writes;
}

const IndexEntry* entry_of(const std::vector<IndexEntry>& entries, uint32_t row) {
  const auto found = std::ranges::lower_bound(entries, row, {}, &IndexEntry::row);
  return found != entries.end() && found->row == row ? &*found : nullptr;
}

/// What a write does to one index.
struct IndexWrites {
  IndexWrites(const IndexEntry* before, const IndexEntry* after) {
    const bool stays = before != nullptr && after != nullptr && before->key_digest == after->key_digest;
    if (!stays) removed = before;
    if (after == nullptr || (stays && after->digest != IndexEntry::unknown && before->digest == after->digest)) return;
    written_bytes = stays ? std::max(before->bytes, after->bytes) : after->bytes;
  }

  const IndexEntry* removed = nullptr;
  std::optional<uint32_t> written_bytes;
};

class OverwriteCharger {
 public:
  explicit OverwriteCharger(Traffic& traffic) : traffic_(traffic) {}

  /// Reads only what `old` had when it was collected, so an item's writes must be taken from the last to the first.
  void charge(const Request& old, Request& write) {
    uint64_t local_units = 0;
    for (size_t index = 0; index < traffic_.index_entries.size(); ++index) {
      const std::vector<IndexEntry>& entries = traffic_.index_entries[index];
      const IndexEntry* own = entry_of(entries, write.row);
      const bool removes = write.effect == Effect::removes;
      // A write that shows only its key says nothing of the indexes whose keys it lacks.
      if (own == nullptr && write.is_unsized && !removes) continue;
      const IndexWrites writes(entry_of(entries, old.row), removes ? nullptr : own);
      if (index + 1 < traffic_.logs.size()) {
        charge_global(traffic_.logs[index + 1].requests, writes, own, write.time);
        continue;
      }
      if (writes.removed != nullptr) local_units += write_units(writes.removed->bytes);
      if (writes.written_bytes) local_units += write_units(*writes.written_bytes);
    }
    write.extra_units = static_cast<uint16_t>(local_units);
    if (!old.is_unsized) {
      write.bytes = std::max(write.bytes, old.bytes);
      write.hides_an_item &= write.is_unsized && write.effect != Effect::removes;
      write.is_unsized = false;
    }
    for (CandidateColumn& column : traffic_.candidate_columns) {
      if (column.in_every_write && write.effect == Effect::replaces &&
          column.hashes[old.row] != column.hashes[write.row])
        ++column.changes;
    }
    // Under a better key, it would go where the item was.
    if (write.effect == Effect::removes) write.row = old.row;
  }

 private:
  static void charge_global(GrowingArray<Request>& requests, const IndexWrites& writes, const IndexEntry* own,
                            int64_t time) {
    if (own != nullptr && writes.written_bytes) requests[own->request].bytes = *writes.written_bytes;
    if (own != nullptr && !writes.written_bytes) requests[own->request].effect = Effect::shows_old_item;
    if (writes.removed == nullptr) return;
    Request removal = requests[writes.removed->request];
    removal.time = time;
    removal.effect = Effect::removes;
    requests.push_back(removal);
  }

  Traffic& traffic_;
};

}  // namespace

void charge_overwrites(Traffic& traffic) {
  const std::span<Request> requests = traffic.logs.front().requests;
  const std::vector<WriteToItem> writes = writes_by_item(traffic);
  OverwriteCharger charger(traffic);
  for (const auto& [earlier, later] : writes | std::views::pairwise | std::views::reverse) {
    const Request& old = requests[earlier.position];
    Request& write = requests[later.position];
    const bool meets_old_item = write.effect == Effect::replaces || write.effect == Effect::removes;
    const bool knows_old_item = old.effect != Effect::removes && (!old.is_unsized || write.is_unsized);
    if (earlier.item == later.item && meets_old_item && knows_old_item) charger.charge(old, write);
  }
  traffic.index_entries.clear();
  for (RequestLog& log : traffic.logs)
    log.requests.erase_if([](const Request& request) { return request.effect == Effect::shows_old_item; });
}

}  // namespace tailrace::keys
