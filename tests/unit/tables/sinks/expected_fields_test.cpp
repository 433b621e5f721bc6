#include "tables/sinks/keyspaces/expected_fields.hpp"

#include <gmock/gmock.h>

namespace tailrace::sinks {
namespace {

TEST(ExpectedFields, AFieldIsMisspeltOnlyAfterEnoughRecordsOrTime) {
  struct Case {
    int records;
    Duration wait;
    bool is_seen, is_overdue;
  };
  const std::vector<Case> cases = {{0, 1h, false, false},      {9999, 5min - 1ms, false, false},
                                   {1, 5min, false, true},     {10'000, 10s - 1ms, false, false},
                                   {10'000, 10s, false, true}, {10'000, 1h, true, false}};
  for (const Case& each : cases) {
    SCOPED_TRACE(&each - cases.data());
    const auto seen_fields = std::make_shared<keys::SeenFields>();
    ExpectedFields fields(seen_fields);
    fields.expect({{"v", "a.c"}});
    for (int n = 0; n < each.records; ++n) fields.count_record();
    fields.throw_if_overdue(Instant{});
    if (each.is_seen) seen_fields->note("a.c", {.present = true});
    const auto look = [&] { fields.throw_if_overdue(Instant{} + each.wait); };
    EXPECT_EQ(testing::Value(look, testing::Throws<Error>()), each.is_overdue);
  }
}

}  // namespace
}  // namespace tailrace::sinks
