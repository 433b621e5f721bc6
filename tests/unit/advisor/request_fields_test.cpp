#include "advisor/request_fields.hpp"

#include <gtest/gtest.h>

#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

/// Whole numbers around each power of ten, which is where an epoch time's unit changes. Doubles hold them all exactly.
std::vector<std::string> whole_numbers() {
  std::vector<std::string> all = {"1772366400", "1772366400123", "1772366400123456", "-1772366400123"};
  for (int64_t power = 1; power <= 1'000'000'000'000'000; power *= 10) {
    for (const int64_t number : {power - 1, power, power + 1}) all.push_back(std::to_string(number));
  }
  all.emplace_back("99999999999000000");
  all.emplace_back("100000000000000000");
  return all;
}

Field number_field(std::string_view text) { return {.text = text, .form = Field::Form::number}; }

// Whole numbers take a shorter way. With `.0` after them, they take the one that all others do.
TEST(WholeNumber, IsTheSameTimeAsWithAFraction) {
  using Unit = std::optional<std::chrono::nanoseconds>;
  const auto time_if_valid = [](std::string_view text, Unit unit) -> std::optional<Time> {
    try {
      return parse_request_time(number_field(text), unit);
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  for (const std::string& number : whole_numbers()) {
    for (const Unit unit : {Unit(), Unit(1s), Unit(1ms), Unit(1us), Unit(1ns)})
      EXPECT_EQ(time_if_valid(number, unit), time_if_valid(number + ".0", unit)) << number;
  }
  EXPECT_EQ(time_if_valid("1772366400123", {}), Time(1'772'366'400'123ms));
}

TEST(WholeNumber, IsEncodedAsWithAFraction) {
  const auto model = keyspaces_model(cql::parse_table("CREATE TABLE k.t (id int PRIMARY KEY)", ""));
  const Options options;
  RequestFields fields(*model, options);
  const auto encoded = [&](cql::Kind kind, std::string_view text) {
    return std::string(fields.encode(kind, number_field(text)).value_or("refused"));
  };
  for (const std::string& number : whole_numbers()) {
    for (const cql::Kind kind : {cql::Kind::bigint, cql::Kind::timestamp})
      EXPECT_EQ(encoded(kind, number), encoded(kind, number + ".0")) << number;
  }
  EXPECT_EQ(encoded(cql::Kind::bigint, "258"), std::string("\0\0\0\0\0\0\1\2", 8));
  EXPECT_EQ(encoded(cql::Kind::bigint, "9223372036854775808"), "refused");
  EXPECT_EQ(encoded(cql::Kind::timestamp, "20180131"), encoded(cql::Kind::timestamp, "2018-01-31"));
}

}  // namespace
}  // namespace tailrace::keys
