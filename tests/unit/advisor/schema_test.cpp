#include "aws/cql/schema.hpp"

#include <gmock/gmock.h>

#include "aws/cql/value.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cql {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Schema, ReadsCqlAsPeopleWriteIt) {
  const Table table = parse_table(R"(
    CREATE KEYSPACE shop WITH replication = {'class': 'SingleRegionStrategy'};  -- don't CREATE TABLE here
    create type shop.address (street text);
    Create Table If Not Exists Shop."Orders" ( /* by (tenant; day) */
      Tenant VARCHAR, "da""y" date, id timeuuid,  // newest first
      plan text static, home address, lines map<text, frozen<list<tuple<int, double>>>>,
      PRIMARY KEY ((tenant, "da""y"), id),
    ) WITH comment = 'it''s this and that;' AND CLUSTERING ORDER BY (id DESC)
      AND CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}})");
  EXPECT_EQ(to_cql(table), R"(CREATE TABLE shop."Orders" (
  tenant text,
  "da""y" date,
  id timeuuid,
  plan text STATIC,
  home address,
  lines map<text, frozen<list<tuple<int, double>>>>,
  PRIMARY KEY ((tenant, "da""y"), id)
) WITH CLUSTERING ORDER BY (id DESC)
  AND comment = 'it''s this and that;'
  AND CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}};)");
  EXPECT_TRUE(table.has_ttl);
  EXPECT_FALSE(table.has_client_timestamps);
}

TEST(Schema, ChoosesAmongTables) {
  const char* script = "CREATE TABLE a (k int PRIMARY KEY); CREATE TABLE ks.b (\"order\" int PRIMARY KEY)";
  EXPECT_EQ(to_cql(parse_table(script, "B")), "CREATE TABLE ks.b (\n  \"order\" int,\n  PRIMARY KEY ((\"order\"))\n);");
  EXPECT_THAT([&] { parse_table(script); }, ThrowsMessage<Error>(HasSubstr("creates a, ks.b")));
}

TEST(Schema, NamesTheLineAndTheMistake) {
  std::string deep = "CREATE TABLE t (k ";
  for (int i = 0; i < 1000; ++i) deep += "list<";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"CREATE TABLE t (\nk txt PRIMARY KEY)", "line 2 of the schema: 'txt' is not a CQL type; did you mean text?"},
      {"CREATE TABLE t (k int\nv int)", "line 2 of the schema: expected ',' or ')' but found 'v'"},
      {"CREATE TABLE t (k int)", "has no PRIMARY KEY"},
      {"CREATE TABLE t (k int, PRIMARY KEY (j))", "'j', which is not a column"},
      {"CREATE TABLE t (k int PRIMARY KEY, K text)", "defined twice"},
      {"CREATE TABLE t (k int PRIMARY KEY) /*", "never closed"},
      {"SELECT * FROM t", "no CREATE TABLE"},
      {deep, "at most 32 deep"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_table(each.first); }, ThrowsMessage<Error>(HasSubstr(each.second)));
  }
}

TEST(Scalar, IsEncodedAsTheProtocolSaysAndSpelledOneWay) {
  struct Case {
    Kind kind;
    const char *text, *hex, *spelled;
  };
  const std::vector<Case> cases = {
      {Kind::int32, "-01", "ffffffff", "-1"},
      {Kind::smallint, "1e3", "03e8", "1000"},
      {Kind::varint, "0", "00", "0"},
      {Kind::varint, "128", "0080", "128"},
      {Kind::varint, "-128", "80", "-128"},
      {Kind::varint, "-129", "ff7f", "-129"},
      {Kind::varint, "18446744073709551616", "010000000000000000", "18446744073709551616"},
      {Kind::decimal, "-0.0150", "00000003f1", "-0.015"},
      {Kind::float64, "1.50", "3ff8000000000000", "1.5"},
      {Kind::boolean, "TRUE", "01", "true"},
      {Kind::date, "2.1.1970", "80000001", "1970-01-02"},
      {Kind::time, "00:00:01", "000000003b9aca00", "00:00:01.000000000"},
      {Kind::timestamp, "1970-01-01 01:00:01.5+0100", "00000000000005dc", "1970-01-01T00:00:01.500Z"},
      {Kind::uuid, "4327529F-B645-DD00-B883-EC39AE448BB8", "4327529fb645dd00b883ec39ae448bb8",
       "4327529f-b645-dd00-b883-ec39ae448bb8"},
      {Kind::blob, "AAEC", "000102", "0x000102"},
      {Kind::inet, "192.0.2.1", "c0000201", "192.0.2.1"}};
  for (const Case& each : cases) {
    std::string bytes;
    ASSERT_TRUE(encode(each.kind, each.text, bytes)) << each.text;
    EXPECT_EQ(decode(Kind::blob, bytes).substr(2), each.hex) << each.text;
    EXPECT_EQ(decode(each.kind, bytes), each.spelled);
  }
}

TEST(Scalar, IsRefusedIfItDoesNotFit) {
  const std::vector<std::pair<Kind, const char*>> cases = {{Kind::tinyint, "128"},     {Kind::int32, "1.5"},
                                                           {Kind::varint, "1e99999"},  {Kind::date, "2026-02-30"},
                                                           {Kind::date, "01/02/2026"}, {Kind::uuid, "4327529f"}};
  for (const auto& [kind, text] : cases) {
    std::string bytes;
    EXPECT_FALSE(encode(kind, text, bytes)) << text;
  }
}

}  // namespace
}  // namespace tailrace::cql
