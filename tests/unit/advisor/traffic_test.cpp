#include "advisor/traffic.hpp"

#include <map>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "unit/advisor/seeded_random.hpp"

namespace tailrace::keys {
namespace {

RC_GTEST_PROP(GrowingArray, HoldsWhatAVectorWould, (const std::vector<std::vector<int>>& additions)) {
  GrowingArray<int> array(3, 7);
  std::vector<int> expected(3, 7);
  const auto is_unwanted = [](int value) { return value % 5 == 0; };
  for (const std::vector<int>& values : additions) {
    array.append(values);
    array.push_back(1);
    array.erase_if(is_unwanted);
    expected.append_range(values);
    expected.push_back(1);
    std::erase_if(expected, is_unwanted);
  }
  const GrowingArray<int> moved = std::exchange(array, {});
  RC_ASSERT(std::ranges::equal(moved, expected));
  RC_ASSERT(array.empty());
}

TEST(RequestLog, NumbersKeysInTheOrderInWhichTheyFirstCome) {
  std::mt19937_64 random = seeded_random();
  RequestLog log;
  std::vector<std::string> keys;
  for (int i = 0; i < 10'001; ++i) {
    const size_t number = random() % 4000;
    keys.push_back(number == 0 ? "" : std::string(number % 40, 'k') + std::to_string(number));
    log.add({}, keys.back());
  }
  log.finish();

  std::map<std::string, size_t> numbers;
  for (size_t i = 0; i < keys.size(); ++i) {
    ASSERT_EQ(log.requests[i].key, numbers.try_emplace(keys[i], numbers.size()).first->second);
    ASSERT_EQ(log.key(log.requests[i].key), keys[i]);
  }
  EXPECT_EQ(log.key_count(), numbers.size());
}

}  // namespace
}  // namespace tailrace::keys
