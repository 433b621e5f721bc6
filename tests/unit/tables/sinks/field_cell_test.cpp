#include "tables/sinks/keyspaces/field_cell.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "aws/cql/composite.hpp"
#include "base/time.hpp"
#include "tailrace/error.hpp"

namespace tailrace::sinks {
namespace {

using cql::Kind;
using testing::HasSubstr;

/// The value as the reader would show it, or else the refusal.
std::string stored(const cql::Type& type, std::string_view json, std::optional<Duration> unit = {}) try {
  keys::JsonRowParser parser;
  keys::Row row;
  parser.parse(fmt::format(R"({{"v": {}}})", json), row);
  return cql::spell(type, CellConverter(unit).convert(type, row.fields.front()));
} catch (const Error& error) {
  return error.what();
}

TEST(FieldCell, AMomentIsExactOrRefused) {
  struct Case {
    Kind kind;
    const char* json;
    std::optional<Duration> unit;
    const char* wanted;
  };
  const std::vector<Case> cases = {
      {Kind::timestamp, "1517363399650", {}, "2018-01-31T01:49:59.650Z"},
      {Kind::timestamp, "-631152000000", {}, "1950-01-01T00:00:00.000Z"},
      {Kind::timestamp, "0", {}, "1970-01-01T00:00:00.000Z"},
      {Kind::timestamp, R"("20180131T014959Z")", {}, "2018-01-31T01:49:59.000Z"},
      {Kind::timestamp, R"("20180131")", 1s, "2018-01-31T00:00:00.000Z"},
      {Kind::timestamp, "1517363399.65", 1s, "2018-01-31T01:49:59.650Z"},
      {Kind::timestamp, "1.517363399650999999e18", 1ns, "2018-01-31T01:49:59.650Z"},
      {Kind::timestamp, "-1", 1us, "1969-12-31T23:59:59.999Z"},
      {Kind::timestamp, "253402300799", {}, "more than one unit"},
      {Kind::timestamp, "201801311200", {}, "more than one unit"},
      {Kind::timestamp, R"("20180231")", {}, "more than one unit"},
      {Kind::timestamp, "1517363399650", 1s, "out of range"},
      {Kind::timestamp, "1e300", 24h, "out of range"},
      {Kind::timestamp, R"("nan")", 1s, "out of range"},
      {Kind::timestamp, "true", 1s, "is not of the type"},
      {Kind::timestamp, "[1]", 1s, "is not of the type"},
      {Kind::date, R"("20180131")", {}, "2018-01-31"},
      {Kind::date, "1517363399650", {}, "2018-01-31"},
      {Kind::date, "-1", 24h, "1969-12-31"},
      {Kind::time, "3600000000000", {}, "01:00:00.000000000"},
      {Kind::time, "86399999999", {}, "more than one unit"},
      {Kind::time, "1.5", 1ms, "00:00:00.001500000"},
      {Kind::time, "86400", 1s, "out of range"},
  };
  for (const auto& each : cases) EXPECT_THAT(stored({.kind = each.kind}, each.json, each.unit), HasSubstr(each.wanted));
}

TEST(FieldCell, ANullIsLeftOutOfAMapOrASetButNotOutOfAList) {
  EXPECT_EQ(stored({.kind = Kind::map, .arguments = {{}, {}}}, R"({"a": null, "b": 1, "c": null})"), R"({"b":"1"})");
  EXPECT_EQ(stored({.kind = Kind::set, .arguments = {{}}}, R"([null, "a"])"), R"(["a"])");
  EXPECT_THAT(stored({.kind = Kind::list, .arguments = {{}}}, R"([null, "a"])"), HasSubstr("is not of the type"));
}

TEST(FieldCell, OnlyAStringIsABlob) {
  EXPECT_EQ(stored({.kind = Kind::blob}, R"("1234")"), "0xd76df8");
  for (const char* json : {"1234", "true"})
    EXPECT_THAT(stored({.kind = Kind::blob}, json), HasSubstr("not of the type"));
}

TEST(FieldCell, TwoFieldsForOneMemberAreRefused) {
  const cql::Type postal{.kind = Kind::user_defined, .arguments = {{}}, .field_names = {"zip_code"}};
  EXPECT_EQ(stored(postal, R"({"zipCode": "1"})"), R"({"zip_code":"1"})");
  EXPECT_THAT(stored(postal, R"({"zipCode": "1", "ZIPCODE": "2"})"), HasSubstr("both 'zipCode' and 'ZIPCODE'"));
}

}  // namespace
}  // namespace tailrace::sinks
