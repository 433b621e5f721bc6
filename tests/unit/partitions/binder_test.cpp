#include "partitions/binder.hpp"

#include <gmock/gmock.h>

#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

using testing::ElementsAre;

struct ColumnRule : testing::Test {
  void columns(std::initializer_list<const char*> names) {
    for (const char* name : names) binder.want_column(name);
  }

  /// Each column's value, `null`, or `-` if it is left as it is.
  std::vector<std::string> values(std::string_view json) {
    parser.parse(json, row);
    std::vector<std::string> all;
    for (const Field* field : binder.bind(row))
      all.emplace_back(field->has_value() ? field->text : field->form == Field::Form::null ? "null" : "-");
    return all;
  }

  JsonRowParser parser;
  Row row;
  Binder binder;
};

TEST_F(ColumnRule, ANestedFieldServesOnlyUntilOneHigherUpIsSeen) {
  columns({"status"});
  constexpr std::string_view nested = R"({"customer": {"status": "gold"}})";
  EXPECT_THAT(values(nested), ElementsAre("gold"));
  EXPECT_THAT(values(R"({"status": "paid"})"), ElementsAre("paid"));
  EXPECT_THAT(values(nested), ElementsAre("-"));
  EXPECT_THAT(values(R"({"a": {"status": 1}, "b": {"status": 2}})"), ElementsAre("-"));
}

TEST_F(ColumnRule, AFieldThatOneColumnNamesWhollyFeedsNoOtherByItsLastPart) {
  columns({"id", "customer_id"});
  EXPECT_THAT(values(R"({"customer": {"id": 7}})"), ElementsAre("-", "7"));
}

TEST_F(ColumnRule, ANamedSourceIsAWholePathAndTwoNestedFieldsAreRefused) {
  binder.want_column("v", "c");
  columns({"w"});
  EXPECT_THAT(values(R"({"a": {"c": 1}})"), ElementsAre("-", "-"));
  EXPECT_THROW(values(R"({"a": {"w": 1}, "b": {"w": 2}})"), Error);
}

TEST_F(ColumnRule, ANullStandsForWhatItsObjectWouldHold) {
  columns({"user_id", "userAge", "username", "mag"});
  EXPECT_THAT(values(R"({"user": "x"})"), ElementsAre("-", "-", "-", "-"));
  EXPECT_THAT(values(R"({"user": null})"), ElementsAre("null", "null", "-", "-"));
  EXPECT_THAT(values(R"({"user": null, "user_id": 1})"), ElementsAre("1", "null", "-", "-"));
  EXPECT_THAT(values(R"({"user": {"name": "n"}, "p": {"mag": 2}})"), ElementsAre("-", "-", "n", "2"));
  EXPECT_THAT(values(R"({"user": null, "p": null})"), ElementsAre("null", "null", "null", "null"));
}

}  // namespace
}  // namespace tailrace::keys
