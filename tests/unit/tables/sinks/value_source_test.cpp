#include "tables/sinks/value_source.hpp"

#include <gmock/gmock.h>

namespace tailrace::sinks {
namespace {

using testing::HasSubstr;

/// The value, with quotes if it is a string, or else the refusal.
std::string value_from(std::string_view text, std::string_view json, std::optional<Duration> unit = {}) try {
  const ValueSource source = ValueSource::parse(text);
  keys::FieldFinder finder;
  SourceReader reader(source, finder, unit);
  keys::JsonRowParser parser;
  keys::Row row;
  parser.parse(json, row);
  const Record record({.partition_key = "key", .arrival_time = from_epoch_millis(1'700'000'000'999)});
  const keys::Field& value = reader.read(finder.find_in(row), {std::make_shared<RecordGroup>(), &record});
  if (!value.has_value()) return value.form == keys::Field::Form::null ? "null" : "absent";
  return fmt::format("{0}{1}{0}", value.form == keys::Field::Form::string ? "'" : "", value.text);
} catch (const Error& error) {
  return error.what();
}

TEST(ValueSource, GivesAFieldATemplateOrAConstant) {
  constexpr std::string_view json = R"({"a": {"b": "{x}"}, "n": 7, "yes": true, "none": null, "xs": [1], "utc+1": 2})";
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"n", "7"},
      {"{n}", "'7'"},
      {"utc+1", "2"},
      {"A#{a.b}#{ n }#{yes}#{xs[0]}?", "'A#{x}#7#true#1?'"},
      {"{{{n}}}", "'{7}'"},
      {"{{n}}", "'{n}'"},
      {"@{@partitionKey}", "'@key'"},
      {"@const:{n}|date", "'{n}|date'"},
      {"A#{gone?}", "absent"},
      {"A#{gone}#{none}", "null"},
      {"@arrivalTime", "1700000000999"},
      {"@arrivalTime+30d", "1702592000"},
      {"@arrivalTime + 1h | millis", "1700003600999"},
      {"{@arrivalTime|iso} {@arrivalTime|hour}", "'2023-11-14T22:13:20.999Z 2023-11-14T22:00Z'"},
      {"{@arrivalTime+1w|date} {@arrivalTime|month}", "'2023-11-21 2023-11'"},
      {"gone+1d?", "absent"},
      {"none|date", "null"},
  };
  for (const auto& [source, wanted] : cases) EXPECT_EQ(value_from(source, json), wanted) << source;
  EXPECT_THAT(value_from("A#{xs}", json), HasSubstr("its xs is an array or an object"));
}

TEST(ValueSource, ThatIsMalformedIsRefused) {
  for (const char* source : {"", "?", "A#{a", "A#a}", "{}", "{a{b}}", "@nope", "{@data}", "a|day", "a+30days",
                             "a+36600d", "a+99999999999s", "@position+1d", "@const:\xff"}) {
    EXPECT_THAT(value_from(source, "{}"), HasSubstr("a value cannot come from")) << source;
  }
}

TEST(ValueSource, ReadsATimeInAnyEvidentUnit) {
  const auto seconds = [](const char* json, std::optional<Duration> unit = {}) {
    return value_from("t|seconds", fmt::format(R"({{"t": {}}})", json), unit);
  };
  for (const char* json : {"1517363399", "1517363399.65", "1517363399650", R"("1517363399650")", "1517363399650000",
                           "1517363399650000000", R"("2018-01-31T03:49:59.650+02:00")"}) {
    EXPECT_EQ(seconds(json), "1517363399") << json;
  }
  for (const char* json : {"3600", "-1517363399", "20180131", "201801311200", "20180131120000", "1e300"})
    EXPECT_THAT(seconds(json), HasSubstr("--time-unit")) << json;
  for (const char* json : {R"("soon")", "true", "[1]"}) EXPECT_THAT(seconds(json), HasSubstr("is not a time")) << json;
  EXPECT_EQ(seconds("17562", 24h), "1517356800");
  EXPECT_EQ(seconds(R"("")"), "null");
}

}  // namespace
}  // namespace tailrace::sinks
