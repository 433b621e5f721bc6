// What the library offers to a program's own code, through the public headers alone.
#include <filesystem>
#include <new>

#include <gmock/gmock.h>
#include <unistd.h>

#include "tailrace/private_file.hpp"
#include "tailrace/process.hpp"
#include "tailrace/text.hpp"

namespace tailrace {
namespace {

TEST(ParseStart, TakesAWordOrATime) {
  EXPECT_EQ(parse_start(" Latest ").kind, Start::Kind::latest);
  EXPECT_EQ(parse_start("oldest").kind, Start::Kind::oldest);
  EXPECT_EQ(parse_start("TRIM_HORIZON").kind, Start::Kind::oldest);
  EXPECT_EQ(parse_start("2026-03-01").kind, Start::Kind::time);
  EXPECT_EQ(format_time(parse_start("2026-03-01").time), "2026-03-01T00:00:00.000Z");
  EXPECT_THROW(parse_start("yesterday"), Error);
}

TEST(Shortage, IsExplainedOnlyIfThereIsOne) {
  EXPECT_FALSE(find_shortage());
  EXPECT_FALSE(shortage_behind(std::system_error(std::make_error_code(std::errc::permission_denied))));
  EXPECT_THAT(shortage_behind(std::bad_alloc()).value().what(), testing::StartsWith("out of memory"));
  EXPECT_THAT(shortage_behind(std::system_error(std::make_error_code(std::errc::too_many_files_open))).value().what(),
              testing::HasSubstr("ulimit -n"));
}

TEST(PrivateFile, IsForItsOwnerAndIsOverwrittenOnlyOnRequest) {
  namespace fs = std::filesystem;
  const std::string path = testing::TempDir() + "private-" + std::to_string(getpid());
  EXPECT_FALSE(write_private_file(path, "first", IfPresent::fail));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(write_private_file(path, "2nd", IfPresent::fail), std::errc::file_exists);
  EXPECT_EQ(fs::file_size(path), 5U);
  EXPECT_FALSE(write_private_file(path, "2nd", IfPresent::overwrite));
  EXPECT_EQ(fs::file_size(path), 3U);
  fs::remove(path);
}

}  // namespace
}  // namespace tailrace
