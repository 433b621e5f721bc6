#include "tables/rows/field_finder.hpp"

#include <gmock/gmock.h>

#include "tailrace/error.hpp"
#include "unit/advisor/seeded_random.hpp"

namespace tailrace::keys {
namespace {

using testing::ElementsAre;

struct ColumnRule : testing::Test {
  void columns(std::initializer_list<const char*> names) {
    for (const char* name : names) finder.add_column_slot(name);
  }

  /// Each column's value, `null`, or `-` if it is left as it is.
  std::vector<std::string> values(std::string_view json) {
    parser.parse(json, row);
    std::vector<std::string> all;
    for (const Field* field : finder.find_in(row))
      all.emplace_back(field->has_value() ? field->text : field->form == Field::Form::null ? "null" : "-");
    return all;
  }

  JsonRowParser parser;
  Row row;
  FieldFinder finder;
};

TEST_F(ColumnRule, ANamesakeIsNotedAndNeverTaken) {
  columns({"status"});
  EXPECT_THAT(values(R"({"customer": {"status": "gold"}})"), ElementsAre("-"));
  EXPECT_THAT(values(R"({"a": {"status": 1}, "b": {"status": 2}})"), ElementsAre("-"));
  EXPECT_THAT(values(R"({"status": null})"), ElementsAre("null"));
  EXPECT_EQ(finder.seen_fields().of("status").namesake, "customer.status");
  EXPECT_FALSE(finder.seen_fields().of("status").with_value);
  EXPECT_THAT(values(R"({"status": "paid"})"), ElementsAre("paid"));
  EXPECT_TRUE(finder.seen_fields().of("status").with_value);
}

TEST_F(ColumnRule, WhatAnotherColumnTakesOrHoldsIsNoNamesake) {
  finder.assume_namesakes();
  columns({"id", "customer_id", "address", "zip", "mag"});
  EXPECT_THAT(values(R"({"customer": {"id": 7}, "address": {"zip": 1}, "p": {"mag": 2}})"),
              ElementsAre("-", "7", testing::_, "-", "2"));
  EXPECT_FALSE(finder.seen_fields().of("mag").with_value);
}

TEST_F(ColumnRule, ANamedSourceIsAWholePathAndTwoSpellingsAreRefused) {
  finder.assume_namesakes();
  finder.add_column_slot("v", "c?");
  columns({"zip_code"});
  EXPECT_THAT(values(R"({"a": {"c": 1}})"), ElementsAre("-", "-"));
  EXPECT_THAT(values(R"({"c": 1})"), ElementsAre("1", "-"));
  EXPECT_THROW(values(R"({"zipCode": 1, "zip": {"code": 2}})"), Error);
}

TEST_F(ColumnRule, ASourceCanNameAnElementInRowsOfOneShape) {
  for (const char* source : {"g.xs[0]", "g.xs.1", "g.xs[-1]", "g.xs[-3]", "g.xs[2].unit_price", "g.xs[2][0]"})
    finder.add_column_slot(source, source);
  EXPECT_THAT(values(R"({"g": {"xs": [7, 8]}})"), ElementsAre("7", "8", "8", "-", "-", "-"));
  EXPECT_FALSE(finder.seen_fields().of("g.xs[2].unit_price").present);
  EXPECT_THAT(values(R"({"g": {"xs": [1, 2, {"unitPrice": 3}, 4]}})"), ElementsAre("1", "2", "4", "2", "3", "-"));
  EXPECT_TRUE(finder.seen_fields().of("g.xs[2].unit_price").present);
  EXPECT_THAT(values(R"({"g": {"xs": [1, null, [5], 4]}})"), ElementsAre("1", "null", "4", "null", "-", "5"));
  EXPECT_THAT(values(R"({"g": {"xs": []}})"), testing::Each("-"));
  EXPECT_THAT(values(R"({"g": {"xs": null}})"), testing::Each("null"));
  EXPECT_THAT(values(R"({"g": null})"), testing::Each("null"));
  EXPECT_THROW(values(R"({"g": {"xs": [1, 2, {"unitPrice": 3, "UnitPrice": 4}]}})"), Error);
}

TEST_F(ColumnRule, AFieldWhoseNameLooksLikeAnElementIsStillFound) {
  finder.add_column_slot("v", "v.1");
  EXPECT_THAT(values(R"({"v": [0, "element"], "v.1": "exact"})"), ElementsAre("exact"));
  EXPECT_THAT(values(R"({"v": {"1": "member"}})"), ElementsAre("member"));
  EXPECT_THAT(values(R"({"v": [0, "element"], "v_1": "similar"})"), ElementsAre("element"));
  EXPECT_THAT(values(R"({"v": 0, "v_1": "similar"})"), ElementsAre("similar"));
}

TEST_F(ColumnRule, ANullStandsForWhatItsObjectWouldHold) {
  columns({"user_id", "userAge", "username"});
  finder.add_column_slot("mag", "p.mag");
  EXPECT_THAT(values(R"({"user": "x"})"), ElementsAre("-", "-", "-", "-"));
  EXPECT_THAT(values(R"({"user": null})"), ElementsAre("null", "null", "-", "-"));
  EXPECT_THAT(values(R"({"user": {"id": 1}, "p": {"mag": 2}})"), ElementsAre("1", "-", "-", "2"));
  EXPECT_THAT(values(R"({"user": null, "p": null})"), ElementsAre("null", "null", "-", "null"));
}

TEST_F(ColumnRule, ANullDeletesNoColumnWhoseFieldIsKnownToBeInNoObject) {
  columns({"error_count"});
  finder.add_column_slot("error_code", "error_code");
  EXPECT_THAT(values(R"({"error": null})"), ElementsAre("null", "-"));
  EXPECT_THAT(values(R"({"error": null, "error_count": 5})"), ElementsAre("5", "-"));
  EXPECT_THAT(values(R"({"error": null})"), ElementsAre("-", "-"));
}

// These have the same names in the same order, or as many fields, and differ in little but how they nest.
TEST_F(ColumnRule, ARowIsReadAlikeWhicheverCameBefore) {
  const std::vector<std::string_view> rows = {R"({"a": 1, "b": 2, "c": 3})",
                                              R"({"a": "x", "b": null, "c": 4})",
                                              R"({"a": {"b": 2}, "c": 3})",
                                              R"({"a": {"b": 2, "c": 3}})",
                                              R"({"a": {}, "b": 2, "c": 3})",
                                              R"({"a": [], "b": 2, "c": 3})",
                                              R"({"a": [5], "c": 3})",
                                              R"({"a": [5, 6], "c": 3})",
                                              R"({"a": [5], "c": [3]})",
                                              R"({"a": [], "c": [3, 4]})",
                                              R"({"a": 1, "B": 2, "c": 3})",
                                              R"({"c": 1, "b": 2, "a": 3})",
                                              R"({"a": 1, "b": 2, "c": 3, "d": 4})",
                                              R"({"a": 1, "b": 2})"};
  for (const char* path : {"a", "b", "c", "d", "a.b", "a.c", "a[0]"}) finder.add_slot({path}, NameMatch::whole_path);
  const auto found_by = [&](FieldFinder& each, bool is_exact) {
    return std::vector(std::from_range, each.find_in(row, is_exact));
  };
  std::mt19937_64 random = seeded_random();
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string_view json = rows[random() % rows.size()];
    const bool is_exact = random() % 4 == 0;
    parser.parse(json, row);
    FieldFinder fresh = finder.with_same_slots();
    ASSERT_EQ(found_by(finder, is_exact), found_by(fresh, is_exact)) << json;
  }
}

}  // namespace
}  // namespace tailrace::keys
