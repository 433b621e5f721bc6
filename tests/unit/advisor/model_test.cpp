#include <algorithm>
#include <sstream>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "advisor/input/csv.hpp"
#include "advisor/replay.hpp"
#include "advisor/request_fields.hpp"
#include "aws/cql/value.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

std::string bytes(cql::Kind kind, std::string_view text) {
  std::string out;
  EXPECT_TRUE(cql::encode(kind, text, out));
  return out;
}

std::string compound(std::string_view first, std::string_view second) {
  std::string key;
  append_key_part(key, first);
  append_key_part(key, second);
  return key;
}

LineReader lines_of(std::istream& input, LineReader::LoneCr lone_cr = LineReader::LoneCr::ends_line,
                    size_t block = 4096) {
  return {lone_cr, [&input, block](std::string& line) {
            std::string more(block, '\0');
            line.append(more, 0, static_cast<size_t>(input.read(more.data(), std::ssize(more)).gcount()));
          }};
}

RowSize size_of(const Target& target, std::string_view json) {
  Advisor advisor(target);
  advisor.add_record(Time(), "", json);
  return advisor.finish().largest_row;
}

TEST(Token, EqualsThoseOfCassandrasDrivers) {
  using enum cql::Kind;
  std::string repeated;
  for (int i = 0; i < 10; ++i) repeated += bytes(blob, "0x00ff10fa99");
  EXPECT_EQ(murmur3_token("123"), -7468325962851647638);
  EXPECT_EQ(murmur3_token("9223372036854775807"), 7162290910810015547);
  EXPECT_EQ(murmur3_token(std::string(8, '\xfe')), -8927430733708461935);
  EXPECT_EQ(murmur3_token(repeated), 5837342703291459765);
  EXPECT_EQ(murmur3_token(compound(bytes(uuid, "4327529fb645dd00b883ec39ae448bb8"), bytes(int32, "420459"))),
            -9223371632693506265);
  EXPECT_EQ(murmur3_token(bytes(int32, "1")), -4069959284402364209);
  EXPECT_EQ(murmur3_token(bytes(int32, "-1")), 7297452126230313552);
  EXPECT_EQ(murmur3_token("München"), -328124030942240219);
  EXPECT_EQ(murmur3_token(compound("a", bytes(int32, "1"))), 8247712171917364652);
  EXPECT_EQ(murmur3_token(""), INT64_MIN);
}

TEST(Advisor, FindsAFieldWhoseNameIsEscaped) {
  const Target target = Target::keyspaces("CREATE TABLE t (k int PRIMARY KEY)");
  EXPECT_EQ(size_of(target, R"({"\u006b" : 12 })").bytes, size_of(target, R"({"k":12})").bytes);
}

TEST(CalculatedShard, SpreadsSimilarKeys) {
  std::vector<int> counts(200);
  for (int i = 0; i < 100'000; ++i) ++counts[calculated_shard("order-" + std::to_string(i), 200)];
  EXPECT_LT(std::ranges::max(counts), 565);
}

TEST(ShardsNeeded, IsExactAtTheBoundary) {
  EXPECT_EQ(shards_needed(0, 0.8), 1);
  EXPECT_EQ(shards_needed(2.4, 0.8), 3);
  EXPECT_EQ(shards_needed(2.401, 0.8), 4);
}

TEST(KeyspacesSize, MatchesTheGuidesExamples) {
  const Target target = Target::keyspaces(
      "CREATE TABLE t (p1 int, p2 int, c1 int, c2 int, r int, s int STATIC, PRIMARY KEY ((p1, p2), c1, c2))");
  EXPECT_EQ(size_of(target, R"({"p1":1,"p2":2,"c1":3,"c2":4,"r":5})").bytes, 31);
  EXPECT_EQ(size_of(target, R"({"p1":1,"p2":2,"s":6})").bytes, 122);
  const RowSize both = size_of(target, R"({"p1":1,"p2":2,"c1":3,"c2":4,"r":5,"s":6})");
  EXPECT_EQ(both.bytes, 31);
  EXPECT_EQ(both.write_units, 2);
}

// The guide gives 122 + 134 = 256, but its page on row sizes has the same row at 131. Rows follow that page: 253.
TEST(KeyspacesSize, AddsUpTheGuidesRowWithAStaticColumn) {
  const KeyspacesSizer sizer(cql::parse_table(
      "CREATE TABLE t (p1 int, p2 int, c1 int, c2 int, r int, s int STATIC, PRIMARY KEY ((p1, p2), c1, c2))"));
  const Field number{.text = "6", .form = Field::Form::number};
  const KeyspacesRowSize size = sizer.size(std::vector(6, &number));
  EXPECT_EQ(size.static_data, 122);
  EXPECT_EQ(size.row + row_metadata_bytes, 131);
}

TEST(KeyspacesSize, CrossesIntoASecondUnitAtTheRightByte) {
  const Target target = Target::keyspaces(
      "CREATE TABLE t (device text, shard int, ts bigint, data blob, PRIMARY KEY ((device, shard), ts))");
  for (const size_t extra : {0U, 1U}) {
    const std::string hex(2 * (974 + extra), 'a');
    const RowSize size =
        size_of(target, R"({"device":"sensor-17","shard":7,"ts":1700000000123,"data":"0x)" + hex + "\"}");
    EXPECT_EQ(size.bytes, 1024 + extra);
    EXPECT_EQ(size.write_units, 1 + extra);
  }
}

TEST(KeyspacesSize, CountsTimestampsAndTtl) {
  std::string table = "CREATE TABLE t (k text PRIMARY KEY";
  std::string row = R"({"k":"k")";
  for (int i = 0; i < 20; ++i) {
    table += ", c" + std::to_string(i) + " text";
    row += ",\"c" + std::to_string(i) + "\":\"" + std::string(39, 'x') + '"';
  }
  const auto with = [&](const std::string& option) {
    return size_of(Target::keyspaces(table + ")" + option), row + "}").bytes;
  };
  constexpr int key = 6;
  EXPECT_EQ(with(""), key + 800);
  EXPECT_EQ(with(" WITH CUSTOM_PROPERTIES = {'client_side_timestamps': {'status': 'enabled'}}"), key + 1200);
  EXPECT_EQ(with(" WITH default_time_to_live = 60"), key + 800 + 8 + (20 * 8));
}

TEST(KeyspacesSize, IsTheSameForACollectionInJsonOrInACell) {
  const Target target = Target::keyspaces("CREATE TABLE t (k text PRIMARY KEY, m map<text, int>, l list<text>)");
  constexpr int expected = 6 + (1 + 3 + (1 + 2 + 2) + (1 + 1 + 3)) + (1 + 3 + (1 + 3));
  EXPECT_EQ(size_of(target, R"({"k":"k","m":{"ab":1,"c":123},"l":["a,b"]})").bytes, expected);
  EXPECT_EQ(size_of(target, R"({"k":"k","m":"{'ab': 1, 'c': 123}","l":"['a,b']"})").bytes, expected);
}

TEST(DynamoDbSize, MatchesTheGuidesRules) {
  const Target target = Target::dynamodb({"t", "shirt-color"});
  EXPECT_EQ(size_of(target, R"({"shirt-color":"R","shirt-size":"M"})").bytes, 23);
  EXPECT_EQ(size_of(target, R"({"shirt-color":"R","l":["ab",1,null],"m":{"k":"v","in":{"x":[]}},"n":-1.5})").bytes,
            12 + 12 + 18 + 5);
  const RowSize large = size_of(target, R"({"shirt-color":"R","p":")" + std::string(10'227, 'x') + "\"}");
  EXPECT_EQ(large.write_units, 10);
  EXPECT_EQ(large.read_units, 3);
  EXPECT_EQ(large.eventual_read_units, 1.5);
}

TEST(Burst, PaysForASpikeOutOfFiveMinutesOfCapacity) {
  const std::vector<std::pair<int64_t, double>> spike = {{5000, 30'100}};
  EXPECT_EQ(capacity_with_burst(spike, 10'000), 100);  // 300 banked seconds, and the second itself.
  const std::vector<std::pair<int64_t, double>> steady = {{0, 500}, {1, 500}};
  EXPECT_EQ(capacity_with_burst(steady, 2), 500);
}

TEST(Advisor, PredictsThePeakThatCalculatedShardGives) {
  Advisor advisor(Target::keyspaces("CREATE TABLE t (k text, id bigint, PRIMARY KEY (k, id))"), {.write_ceiling = 50});
  for (int id = 0; id < 1000; ++id) advisor.add_record(Time(), "", R"({"k":"hot","id":)" + std::to_string(id) + "}");
  const Candidate best = advisor.finish().main.candidates.at(0);
  ASSERT_GE(best.shards, 25);
  std::vector<int> writes(best.shards);
  for (int id = 0; id < 1000; ++id)
    ++writes[calculated_shard(bytes(cql::Kind::bigint, std::to_string(id)), best.shards)];
  EXPECT_EQ(best.demand.writes.peak, std::ranges::max(writes));
  EXPECT_TRUE(best.recommended);
}

TEST(Advisor, IsEmptyAfterItsReport) {
  Advisor advisor(Target::stream(1));
  advisor.add_record(Time(), "key", "\xff is not JSON");
  EXPECT_EQ(advisor.finish().main.demand.bytes.peak, 16);
  EXPECT_THROW(advisor.finish(), Error);
}

RC_GTEST_PROP(Csv, ReadsBackAnyQuotedCells, (const std::vector<std::string>& cells)) {
  RC_PRE(!cells.empty());
  std::string record;
  for (const std::string& cell : cells) {
    record += record.empty() ? "\"" : ";\"";
    for (const char c : cell) record.append(c == '"' ? 2 : 1, c);
    record += '"';
  }
  std::istringstream input(record + "\r\n");
  LineReader lines = lines_of(input);
  CsvSplitter splitter(';');
  RC_ASSERT(std::ranges::equal(splitter.split(*lines.next(), &lines), cells));
  RC_ASSERT(!lines.next());
}

TEST(LineReader, FindsEveryEndingAcrossItsBlocks) {
  for (const std::string ending : {"\n", "\r\n", "\r"}) {
    std::string text;
    for (int i = 0; i < 300'000; ++i) text += "a" + ending;
    std::istringstream input(text);
    LineReader lines = lines_of(input);
    int count = 0;
    while (lines.next() == "a") ++count;
    EXPECT_EQ(count, 300'000);
  }
}

TEST(LineReader, GivesTheSameLinesWhereverItsInputIsCut) {
  using enum LineReader::LoneCr;
  const std::vector<std::pair<LineReader::LoneCr, std::vector<std::string>>> cases = {
      {ends_line, {"a", "b", "", "c", "", "d"}}, {is_data, {"a\rb", "", "c\r", "d"}}};
  for (const auto& [lone_cr, expected] : cases) {
    for (size_t block = 1; block <= 12; ++block) {
      std::istringstream input("a\rb\r\n\nc\r\r\nd\r");
      LineReader lines = lines_of(input, lone_cr, block);
      std::vector<std::string> found;
      while (const auto line = lines.next()) found.emplace_back(*line);
      EXPECT_EQ(found, expected) << block;
    }
  }
}

TEST(LineReader, AsksForNoInputBeyondAWholeLineOrTheEnd) {
  const std::vector<std::string> pieces = {"a\n", "b", ""};
  size_t reads = 0;
  LineReader lines(LineReader::LoneCr::is_data, [&](std::string& line) { line += pieces.at(reads++); });
  EXPECT_EQ(lines.next(), "a");
  EXPECT_EQ(reads, 1);
  EXPECT_EQ(lines.next(), "b");
  EXPECT_EQ(lines.next(), std::nullopt);
  EXPECT_EQ(reads, 3);
}

}  // namespace
}  // namespace tailrace::keys
