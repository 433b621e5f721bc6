#include "advisor/request_order.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

#include <gtest/gtest.h>

#include "unit/advisor/seeded_random.hpp"

namespace tailrace::keys {
namespace {

auto place_by_key(const Request& request) { return std::tuple(request.key, request.time, request.bytes, request.row); }

void expect_order_of_plain_sort(std::vector<Request> requests, uint32_t key_count) {
  std::vector<Request> expected = requests;
  std::ranges::sort(expected, {}, place_by_key);

  sort_by_time(requests);
  EXPECT_TRUE(std::ranges::is_sorted(requests, {}, &Request::time));
  const std::vector<uint32_t> starts = sort_by_key(requests, key_count);
  EXPECT_TRUE(std::ranges::equal(requests, expected, {}, place_by_key, place_by_key));

  std::vector<uint32_t> expected_starts;
  for (uint32_t key = 0; key <= key_count; ++key) {
    const auto start = std::ranges::lower_bound(expected, key, {}, &Request::key);
    expected_starts.push_back(static_cast<uint32_t>(start - expected.begin()));
  }
  EXPECT_EQ(starts, expected_starts);
}

// The sizes reach each way of sorting: by comparing, through a copy, and in place.
TEST(RequestOrder, IsThatOfAPlainSortHoweverTheTimesAreSpread) {
  std::mt19937_64 random = seeded_random();
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % static_cast<uint64_t>(limit)); };
  const std::vector<std::pair<const char*, std::function<int64_t(int64_t row)>>> spreads = {
      {"nearly in order", [&](int64_t row) { return 1000 * ((row / 10) + below(200)); }},
      {"backwards", [](int64_t row) { return -row; }},
      {"a few instants", [&](int64_t) { return 1'000'000 * below(3); }},
      {"far outliers", [&](int64_t row) { return row % 999 == 1 ? below(INT64_MAX) * (below(3) - 1) : below(5000); }},
  };
  for (const auto& [name, time_of] : spreads) {
    for (const auto& [count, key_count] : {std::pair(0U, 0U), {1, 1}, {30, 4}, {900, 1}, {900, 2000}, {34'000, 500}}) {
      SCOPED_TRACE(testing::Message() << name << ", " << count << " requests, " << key_count << " keys");
      std::vector<Request> requests(count);
      for (uint32_t row = 0; row < count; ++row) {
        requests[row] = {.time = time_of(row),
                         .key = static_cast<uint32_t>(below(2) * below(key_count)),
                         .row = row,
                         .bytes = static_cast<uint32_t>(below(3))};
      }
      expect_order_of_plain_sort(std::move(requests), key_count);
    }
  }
}

}  // namespace
}  // namespace tailrace::keys
