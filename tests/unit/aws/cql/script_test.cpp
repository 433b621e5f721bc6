#include <gmock/gmock.h>

#include "aws/cql/schema.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cql {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Script, LeavesATableAsItsLastStatementDoes) {
  const Table table = parse_table(R"(
    CONSISTENCY LOCAL_QUORUM
    USE k;
    CREATE TABLE t (k int PRIMARY KEY); DROP TABLE k.t;
    CREATE TABLE t (gone int, a int, b int, PRIMARY KEY (a, b))
      WITH CLUSTERING ORDER BY (b DESC) AND default_time_to_live = 60
      AND CUSTOM_PROPERTIES = {'capacity_mode': {'throughput_mode': 'PROVISIONED', 'write_capacity_units': 5}}
    ALTER TABLE t ADD (tags set<text>, note text STATIC);
    CREATE TABLE IF NOT EXISTS t (other int PRIMARY KEY);
    ALTER TABLE IF EXISTS k.t ADD IF NOT EXISTS note int;
    ALTER TABLE t ADD TAGS {'team': 'a'};
    ALTER TABLE t DROP gone;
    ALTER TABLE t RENAME a TO site AND b TO id;
    ALTER TABLE t WITH default_time_to_live = 0;
    ALTER TABLE t WITH CUSTOM_PROPERTIES = {'client_side_timestamps': {'status': 'enabled'}};
    GRANT ALTER ON TABLE t TO someone;
    INSERT INTO t (site, id) VALUES (1, 2);)");
  EXPECT_EQ(to_cql(table), R"(CREATE TABLE k.t (
  site int,
  id int,
  tags set<text>,
  note text STATIC,
  PRIMARY KEY ((site), id)
) WITH CLUSTERING ORDER BY (id DESC)
  AND default_time_to_live = 0
  AND CUSTOM_PROPERTIES = {'capacity_mode': {'throughput_mode': 'PROVISIONED', 'write_capacity_units': 5}, )"
                           "'client_side_timestamps': {'status': 'enabled'}};");
  EXPECT_FALSE(table.has_ttl);
  EXPECT_TRUE(table.has_client_timestamps);
  EXPECT_EQ(table.max_write_units, 5);
  EXPECT_THAT(table.unapplied, testing::IsEmpty());
}

TEST(Script, AnotherTablesStatementsDoNotCount) {
  const char* script =
      "CREATE TABLE a.t (k int PRIMARY KEY); CREATE TABLE b.t (k int PRIMARY KEY);"
      "ALTER TABLE elsewhere ADD v int; ALTER TABLE b.t ADD v int; CREATE INDEX ON b.t (v)";
  EXPECT_EQ(parse_table(script, "a.t"), parse_table("CREATE TABLE a.t (k int PRIMARY KEY)"));
  EXPECT_THAT(parse_table(script, "b.t").unapplied, testing::ElementsAre(HasSubstr("CREATE INDEX ON b.t (v)")));
}

TEST(Script, AMistakeStopsOnlyItsOwnTable) {
  const std::string good = "CREATE TABLE good (k int PRIMARY KEY);";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"CREATE TABLE bad (k txt PRIMARY KEY);", "did you mean text?"},
      {"CREATE TABLE bad (k int PRIMARY KEY, v string);", "'string' is not a CQL type"},
      {"CREATE TABLE bad (k int);", "has no PRIMARY KEY"},
      {"CREATE TABLE bad (k int PRIMARY KEY\n", "expected ',' or ')'"},
      {"CREATE TABLE bad (k int PRIMARY KEY); ALTER TABLE bad DROP v;", "has no column 'v'"},
      {"CREATE TABLE bad (k int PRIMARY KEY); CREATE TABLE bad (j int PRIMARY KEY);", "created twice"},
      {"CREATE TABLE bad (k int PRIMARY KEY) WITH CUSTOM_PROPERTIES = {'a': {;", "braces"}};
  for (const auto& [bad, complaint] : cases) {
    for (const std::string& script : {bad + good, good + bad}) {
      EXPECT_EQ(parse_table(script, "good"), parse_table(good)) << script;
      EXPECT_THAT([&] { parse_table(script, "bad"); }, ThrowsMessage<Error>(HasSubstr(complaint)));
      EXPECT_THAT([&] { parse_table(script, "god"); }, ThrowsMessage<Error>(HasSubstr("but no table 'god'")));
    }
  }
}

TEST(Script, SaysWhereAnUnclosedQuoteEndedIt) {
  const char* script =
      "CREATE TABLE a (k int PRIMARY KEY);\nINSERT INTO a (k) VALUES ('); CREATE TABLE b (k int PRIMARY KEY)";
  EXPECT_THAT(parse_table(script, "a").unapplied,
              testing::ElementsAre(HasSubstr("line 2 of the schema: a ' is never")));
  EXPECT_THAT([&] { parse_table(script, "b"); }, ThrowsMessage<Error>(HasSubstr("a ' is never closed")));
}

TEST(Script, ReadsCassandra5AndWhatCqlshPrints) {
  const Table table = parse_table(R"(
    admin@cqlsh:clinic> DESCRIBE TABLE visits
    CREATE OR REPLACE FUNCTION twice(n int) CALLED ON NULL INPUT RETURNS int LANGUAGE java AS $$ return n * 2; $$;
    CREATE TABLE visits (
      id uuid MASKED WITH DEFAULT PRIMARY KEY, name text MASKED WITH system.mask_inner(1, (int) null),
      home address, embedding vector<float, 3>, old 'org.apache.cassandra.db.marshal.BytesType'
    ) WITH extensions = {} AND default_time_to_live = ${ttl};
    ALTER TABLE visits ALTER name DROP MASKED;
    ALTER TABLE visits ALTER home MASKED WITH mask_null();
    CREATE TABLE {{ keyspace }}.other_${suffix} (k int PRIMARY KEY);
    CREATE CUSTOM INDEX ON visits (embedding) USING 'StorageAttachedIndex' WITH OPTIONS = {'a': 'b'};)",
                                  "visits");
  EXPECT_EQ(to_cql(table), R"(CREATE TABLE clinic.visits (
  id uuid,
  name text,
  home address,
  embedding vector<float, 3>,
  old blob,
  PRIMARY KEY ((id))
) WITH extensions = {}
  AND default_time_to_live = ${ttl};)");
  EXPECT_THAT(table.unapplied, testing::ElementsAre(HasSubstr("CREATE CUSTOM INDEX")));
}

TEST(Script, RefusesAChangeThatTheServerWould) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"ALTER TABLE t ADD k text", "line 2 of the schema: column 'k' is defined twice"},
      {"ALTER TABLE t DROP k", "cannot be dropped"},
      {"ALTER TABLE t DROP v", "has no column 'v'"},
      {"ALTER TABLE t ADD v txt", "did you mean text?"},
      {"ALTER TABLE t WITH CUSTOM_PROPERTIES = {'capacity_mode': {'read_capacity_units': many}}", "not a number"},
      {"CREATE TABLE t (j int PRIMARY KEY)", "created twice"},
      {"DROP KEYSPACE ks", "drops every table"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_table("USE ks; CREATE TABLE t (k int PRIMARY KEY);\n" + each.first); },
                ThrowsMessage<Error>(HasSubstr(each.second)));
  }
}

TEST(Script, DoesNotRepeatAStatementThatMayHoldAPassword) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"cqlsh -p secret", "."},
      {"LOGON me secret", "."},
      {"CREAT USER me WITH PASSWORD 'secret'", "."},
      {"ALTR TABLE t /* secret */ WITH comment = 'secret'", ": ALTR TABLE t WITH comment ="}};
  for (const auto& [statement, shown] : cases) {
    EXPECT_THAT(parse_table("CREATE TABLE t (k int PRIMARY KEY);\n" + statement).unapplied,
                testing::ElementsAre("Line 2 of the schema was not understood" + shown));
  }
  EXPECT_THAT([] { parse_table("CREATE TABLE t (k int PRIMARY KEY) WITH a = 1\nLOGIN me 'secret'"); },
              ThrowsMessage<Error>(HasSubstr("but found 'LOGIN'")));
}

TEST(Script, OptionsHaveNoCarriageReturns) {
  EXPECT_THAT(parse_table("CREATE TABLE t (k int PRIMARY KEY) WITH caching = {\r\n'keys':\r\nALL\r\n};\r\n").options,
              testing::ElementsAre("caching = {\n'keys':\nALL\n}"));
}

}  // namespace
}  // namespace tailrace::cql
