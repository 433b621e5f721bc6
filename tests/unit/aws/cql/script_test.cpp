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
      "ALTER TABLE b.t ADD v int; CREATE INDEX ON b.t (v)";
  EXPECT_EQ(parse_table(script, "a.t"), parse_table("CREATE TABLE a.t (k int PRIMARY KEY)"));
  EXPECT_THAT(parse_table(script, "b.t").unapplied, testing::ElementsAre(HasSubstr("CREATE INDEX ON b.t (v)")));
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

}  // namespace
}  // namespace tailrace::cql
