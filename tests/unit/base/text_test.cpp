#include "base/text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/time.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

RC_GTEST_PROP(Base64, RoundTrips, (const std::string& bytes)) { RC_ASSERT(from_base64(to_base64(bytes)) == bytes); }

RC_GTEST_PROP(JsonWriter, TextStaysText, (const std::string& text)) {
  RC_PRE(is_utf8(text.substr(0, 4)));
  const std::string written = JsonWriter().begin_object().member("a", text.substr(0, 4)).end_object().take();
  RC_ASSERT(JsonDocument(written)["a"].text() == text.substr(0, 4));
}

TEST(ParseTime, AcceptsTheUsualSpellings) {
  for (const char* text : {"2026-03-01T12:00:00Z", "2026-03-01 12:00:00", "2026-03-01T13:00:00+01:00",
                           "2026-03-01T12:00", "1772366400", "1772366400000"}) {
    EXPECT_EQ(format_time(parse_time(text)), "2026-03-01T12:00:00.000Z") << text;
  }
  EXPECT_THROW(parse_time("03/01/2026"), Error);
}

TEST(ParseTime, AcceptsATimeAgo) {
  for (const char* text : {"90m", "1h30m", "5400s", "1 hour 30 Minutes ago"}) {
    const WallTime before = system_time();
    const WallTime then = parse_time(text) + 90min;
    EXPECT_TRUE(before <= then && then <= system_time()) << text;
  }
  for (const char* text : {"10ms", "m", "1.5h", "-5m", "10 months", "99999w"})
    EXPECT_THROW(parse_time(text), Error) << text;
}

TEST(ShellWord, QuotesWhatAShellWouldChange) {
  EXPECT_EQ(shell_word("123:orders:1:shardId-01"), "123:orders:1:shardId-01");
  EXPECT_EQ(shell_word("it's $(here)"), R"('it'\''s $(here)')");
  EXPECT_EQ(shell_word(""), "''");
}

TEST(Printable, EscapesTerminalControls) {
  EXPECT_EQ(printable("a\x1b[2J\n").find_first_of("\x1b\n"), std::string::npos);
}

}  // namespace
}  // namespace tailrace
