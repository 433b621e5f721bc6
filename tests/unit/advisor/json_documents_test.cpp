#include "advisor/input/json_documents.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/json.hpp"

namespace tailrace::keys {
namespace {

TEST(JsonDocumentSplitter, IsNeededOnlyForWhatIsNotOneObjectALine) {
  for (const std::string_view text :
       {"[\n {", "[]", "{\r\n", R"({"a":1} {"a":2})", R"({ "Records" : [{"eventName":1}]})", R"({"Records":[]})"})
    EXPECT_TRUE(JsonDocumentSplitter(true).is_needed(text, true)) << text;
  for (const std::string_view text : {"[time],[site]\n", "{\"a\":\"}{\"}\n{}", "{\"a\": 1, \"b\n{}", "{\"a\":1,\n{}"})
    EXPECT_FALSE(JsonDocumentSplitter(true).is_needed(text, true)) << text;
  EXPECT_FALSE(JsonDocumentSplitter(true).is_needed(R"({"Items":[{"a":1}],"time":1})", true));
  EXPECT_FALSE(JsonDocumentSplitter(false).is_needed(R"({"Records":[{"eventName":1}],"time":1})", true));
  EXPECT_TRUE(JsonDocumentSplitter(true).is_needed(R"({"a":"longer than a block)", false));
}

RC_GTEST_PROP(JsonDocumentSplitter, GivesTheSameLinesWhereverTheBlocksEnd, ()) {
  const auto text = rc::gen::container<std::string>(rc::gen::elementOf(std::string(R"({}[]",\ a)")));
  std::string expected;
  std::string document = R"({ "Records": [)";
  for (const std::string& value : *rc::gen::container<std::vector<std::string>>(text)) {
    const std::string quoted = JsonWriter().value(value).take();
    document += (expected.empty() ? "\n" : ",\r\n") + (R"(  { "Records": [ )" + quoted + R"( ], "eventName": 1 })");
    expected += R"({"Records":[)" + quoted + R"(],"eventName":1})" + "\n";
  }
  document += R"(], "Next": {"a": ["]"]} })";

  JsonDocumentSplitter splitter(true);
  std::string lines;
  const size_t block = *rc::gen::inRange<size_t>(1, 40);
  for (size_t at = 0; at < document.size(); at += block) splitter.split(document.substr(at, block), lines);
  splitter.split("", lines);
  RC_ASSERT(lines == expected);
}

}  // namespace
}  // namespace tailrace::keys
