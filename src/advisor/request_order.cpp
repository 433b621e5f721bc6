#include "advisor/request_order.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

namespace tailrace::keys {
namespace {

/// Deals requests into buckets by the leading bits of one member, and then sorts each bucket in the same way.
template <auto Member>
class RadixSorter {
 public:
  void sort(std::span<Request> requests) {
    if (std::ranges::is_sorted(requests, {}, Member)) return;
    if (requests.size() <= max_compared) {
      std::ranges::sort(requests, {}, Member);
      return;
    }
    const bool fits_cache = requests.size() <= max_copied;
    const Buckets buckets(requests, fits_cache ? std::bit_width(requests.size()) : bits_in_place);
    std::vector<uint32_t> starts(buckets.count + 1);
    for (const Request& request : requests) ++starts[buckets.of(request) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    if (fits_cache) {
      deal_from_copy(requests, buckets, starts);
    } else {
      deal_in_place(requests, buckets, starts);
    }
    if (buckets.shift == 0) return;
    for (const auto [start, end] : starts | std::views::pairwise) {
      if (end - start > 1) sort(requests.subspan(start, end - start));
    }
  }

 private:
  static constexpr size_t max_compared = 32;
  static constexpr size_t max_copied = 1 << 15;
  /// The next place in every bucket has to stay in the processor's cache.
  static constexpr int bits_in_place = 10;

  /// Divides the range of the values into at most 2 to the power of `bits` equal parts.
  struct Buckets {
    Buckets(std::span<const Request> requests, int bits) : lowest(requests.front().*Member) {
      int64_t highest = lowest;
      for (const Request& request : requests) {
        lowest = std::min<int64_t>(lowest, request.*Member);
        highest = std::max<int64_t>(highest, request.*Member);
      }
      shift = std::max(0, std::bit_width(above_lowest(highest)) - bits);
      count = (above_lowest(highest) >> shift) + 1;
    }
    uint64_t above_lowest(int64_t value) const { return static_cast<uint64_t>(value) - static_cast<uint64_t>(lowest); }
    size_t of(const Request& request) const { return above_lowest(request.*Member) >> shift; }

    int64_t lowest;
    int shift = 0;
    size_t count = 0;
  };

  void deal_from_copy(std::span<Request> requests, Buckets buckets, std::vector<uint32_t> next) {
    copy_.assign(requests.begin(), requests.end());
    for (const Request& request : copy_) requests[next[buckets.of(request)]++] = request;
  }

  // Each swap puts one request into its bucket. The one that comes back is left for a later round, because following
  // it at once would make each cache miss wait for the one before.
  static void deal_in_place(std::span<Request> requests, Buckets buckets, const std::vector<uint32_t>& starts) {
    std::vector<uint32_t> next = starts;
    for (size_t dealt = 0; dealt < requests.size();) {
      for (size_t bucket = 0; bucket < buckets.count; ++bucket) {
        const std::span<Request> undealt = requests.subspan(next[bucket], starts[bucket + 1] - next[bucket]);
        for (Request& request : undealt) std::swap(request, requests[next[buckets.of(request)]++]);
        dealt += undealt.size();
      }
    }
  }

  std::vector<Request> copy_;
};

// The sorter does not keep the order of equals. So each request holds its final position in place of its key while
// they are sorted, and the position tells the key afterwards.
void group_by_key(std::span<Request> requests, std::vector<uint32_t> next) {
  for (Request& request : requests) request.key = next[request.key]++;
  RadixSorter<&Request::key>().sort(requests);
  uint32_t key = 0;
  for (Request& request : requests) {
    while (request.key >= next[key]) ++key;
    request.key = key;
  }
}

void break_ties(std::span<Request> requests) {
  const auto are_tied = [](const Request& a, const Request& b) { return a.time == b.time && a.key == b.key; };
  const auto size_and_row = [](const Request& request) { return (uint64_t{request.bytes} << 32) | request.row; };
  for (const auto tied : requests | std::views::chunk_by(are_tied)) {
    if (!std::ranges::is_sorted(tied, {}, size_and_row)) std::ranges::sort(tied, {}, size_and_row);
  }
}

}  // namespace

void sort_by_time(std::span<Request> requests) { RadixSorter<&Request::time>().sort(requests); }

std::vector<uint32_t> sort_by_key(std::span<Request> by_time, size_t key_count) {
  std::vector<uint32_t> starts(key_count + 1);
  for (const Request& request : by_time) ++starts[request.key + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (!std::ranges::is_sorted(by_time, {}, &Request::key)) group_by_key(by_time, starts);
  break_ties(by_time);
  return starts;
}

}  // namespace tailrace::keys
