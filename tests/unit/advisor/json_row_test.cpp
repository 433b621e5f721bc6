#include <ranges>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tables/rows/row.hpp"
#include "tailrace/error.hpp"
#include "unit/advisor/seeded_random.hpp"

namespace tailrace::keys {
namespace {

/// The fields after the first, or the error.
std::string outcome_of(JsonRowParser& parser, std::string_view json) {
  Row row;
  try {
    parser.parse(json, row);
  } catch (const Error& error) {
    return "refused: " + error.cause();
  }
  std::string fields;
  for (const Field& field : row.fields | std::views::drop(1))
    fields += fmt::format("{}={} ({}) ", field.name, field.text, std::to_underlying(field.form));
  return fields;
}

// A bracket anywhere, even in a string, keeps a row out of the loop for flat ones.
TEST(JsonRowParser, ReadsAndRefusesAFlatRowAsAnyOther) {
  const std::string members = R"("n": -1.50e3 , "s":"a\"b","\u00e9":true,"plain":"text","f":false,"z":null})";
  constexpr std::string_view stray = "\"\\}],: 1tn\t";
  std::mt19937_64 random = seeded_random();
  JsonRowParser parser;
  int refused = 0;
  constexpr int trials = 2000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string rest = members;
    for (int damage = trial % 3; damage > 0; --damage) {
      const size_t position = random() % rest.size();
      const size_t removed = random() % 2;
      rest.replace(position, removed, 1, stray[random() % stray.size()]);
    }
    const std::string flat = outcome_of(parser, R"({"first":"(",)" + rest);
    ASSERT_EQ(flat, outcome_of(parser, R"({"first":"[",)" + rest)) << rest;
    refused += flat.starts_with("refused") ? 1 : 0;
  }
  EXPECT_GT(refused, trials / 4);
  EXPECT_EQ(outcome_of(parser, R"({"first":0,)" + members),
            R"(n=-1.50e3 (4) s=a"b (3) é=true (5) plain=text (3) f=false (5) z= (1) )");
}

}  // namespace
}  // namespace tailrace::keys
