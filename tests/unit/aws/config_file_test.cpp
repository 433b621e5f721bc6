#include "aws/config_file.hpp"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include "base/scope_guard.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

/// Messages name the file by its path, so it is `config` in a working folder of this test's own.
std::vector<NamedSection> read_as_file(std::string_view text) {
  const std::filesystem::path folder = testing::TempDir() + "tailrace-config-" + std::to_string(getpid());
  const ScopeGuard clean_up([&folder, before = std::filesystem::current_path()] {
    std::filesystem::current_path(before);
    std::filesystem::remove_all(folder);
  });
  std::filesystem::create_directory(folder);
  std::filesystem::current_path(folder);
  std::ofstream("config") << text;
  return read_config_file("config");
}

TEST(AwsConfigFile, ReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"[a]\nkey = v\n", "\xef\xbb\xbf[a]\r\nkey = v\r\n", "[a]\rkey=v", " [a] \n\tKEY :\tv \n",
                           "# note\n[a] ; note\n\n  ; note\nkey = v"}) {
    const std::vector<NamedSection> sections = read_as_file(text);
    ASSERT_EQ(sections.size(), 1U) << text;
    EXPECT_EQ(sections[0].header, "a") << text;
    EXPECT_EQ(sections[0].values, (ConfigSection{{"key", "v"}})) << text;
  }
}

TEST(AwsConfigFile, NestedSettingsEndWhereTheIndentDoes) {
  const ConfigSection values = read_as_file("[a]\ns3 =\n  x = 1\n\n  y = b=c\nx = 2\n").at(0).values;
  EXPECT_EQ(nested_value(values, "s3", "x"), "1");
  EXPECT_EQ(nested_value(values, "s3", "y"), "b=c");
  EXPECT_EQ(value_of(values, "x"), "2");
  EXPECT_EQ(nested_value(values, "x", "y"), "");
}

std::string refusal_of(std::string_view text) try {
  read_as_file(text);
  return "none";
} catch (const Error& error) {
  return error.what();
}

TEST(AwsConfigFile, AnErrorNamesTheLineAndDoesNotQuoteIt) {
  const std::vector<std::pair<std::string_view, const char*>> cases{
      {"[a]\r\nHUSH\r\n", "line 2 of 'config' is neither a section header nor a setting"},
      {"key = HUSH\n", "line 1 of 'config' comes before any section"},
      {"[a]\nHUSH = 1\nhush = 2\n", "line 3 of 'config' repeats a key"},
      {"[a]\n[a]\n", "line 2 of 'config' repeats the section [a]"},
      {"[HUSH\n", "line 1 of 'config' is not a whole section header"},
      {"[a]\nkey =\n  HUSH\n", "line 3 of 'config' is indented but is not a nested setting"},
      {std::string_view("\xff\xfe[\0a\0]\0", 8), "save the file as UTF-8"},
  };
  for (const auto& [text, complaint] : cases) {
    EXPECT_THAT(refusal_of(text), testing::HasSubstr(complaint));
    EXPECT_THAT(refusal_of(text), testing::Not(testing::HasSubstr("HUSH")));
  }
}

TEST(AwsConfigFile, WordsAreSplitAsByAShellAndNotExpanded) {
  using Words = std::vector<std::string>;
  EXPECT_EQ(split_words(R"( a  'b c'd "" e\ f "g\"\h" '\' $HOME ~ #)"),
            (Words{"a", "b cd", "", "e f", R"(g"\h)", "\\", "$HOME", "~", "#"}));
  for (const char* open : {"a 'b", R"(a "b\")", "a\\"}) EXPECT_EQ(split_words(open), std::nullopt) << open;
}

}  // namespace
}  // namespace tailrace::aws
