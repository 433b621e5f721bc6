#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include <gmock/gmock.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/exit_guard.hpp"
#include "aws/credentials/program.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

TEST(CredentialProgram, IsKilledAtItsTimeout) {
  EXPECT_EQ(run_program({"sleep", "600"}, 100ms).failure, "did not finish within 0.1 s");
}

TEST(CredentialProgram, HasEndedEvenIfAnAgentKeepsItsPipesOpen) {
  // The agent ends by itself once we close the pipe that it writes to.
  const ProgramOutcome outcome = run_program({"sh", "-c", "(while sleep 0.1; do printf ' '; done) & printf keys"}, 60s);
  EXPECT_EQ(outcome.failure, "");
  EXPECT_THAT(outcome.output, testing::HasSubstr("keys"));
}

TEST(SharedFetch, CallersThatOverlapShareOneFetch) {
  std::atomic<int> fetches = 0;
  std::latch started(1);
  const auto fetch = [&] {
    if (++fetches == 1) started.count_down();
    std::this_thread::sleep_for(50ms);
    return Credentials{"key", "secret"};
  };
  const std::jthread first([&] { shared_fetch({"overlap"}, fetch); });
  started.wait();
  EXPECT_EQ(shared_fetch({"overlap"}, fetch).access_key, "key");
  EXPECT_EQ(fetches, 1);
  shared_fetch({"overlap", "other"}, fetch);
  EXPECT_EQ(fetches, 2);
}

TEST(SharedFetch, AFailureIsNotKept) {
  EXPECT_THROW(shared_fetch({"failure"}, []() -> Credentials { throw Error(Errc::no_credentials, "down"); }), Error);
  EXPECT_EQ(shared_fetch({"failure"}, [] { return Credentials{"key", "secret"}; }).access_key, "key");
}

/// Exits with 0 only if abandoned work has stopped by the time that older exit handlers, such as OpenSSL's, run.
[[noreturn]] void exit_while_a_source_waits() {
  static std::atomic<bool> started = false;
  static std::atomic<bool> stopped = false;
  std::ignore = std::atexit([] { std::_Exit(stopped ? 0 : 1); });
  std::thread([] {
    const ExitGuard guard;
    started = true;
    try {
      pause_for(10min);
    } catch (const Error&) {
      stopped = true;
    }
  }).detach();
  while (!started) std::this_thread::yield();
  std::exit(2);  // NOLINT(concurrency-mt-unsafe): that hazard is what is tested.
}

TEST(ExitGuardDeathTest, StopsAbandonedWorkBeforeLibrariesCleanUp) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_a_source_waits(), testing::ExitedWithCode(0), "");
}

TEST(ContainerEndpoint, NeedsTlsUnlessItIsOnThisMachine) {
  for (const char* url :
       {"http://127.0.0.2:80/a", "http://localhost/a", "http://[::1]:1/a", "http://169.254.170.2/v2/a",
        "http://169.254.170.23/v1", "http://[fd00:ec2::23]/v1", "https://agent.invalid/a"}) {
    EXPECT_TRUE(is_safe_container_url(url)) << url;
  }
  for (const char* url : {"http://agent.invalid/a", "http://127.0.0.1.agent.invalid/",
                          "http://169.254.170.2@agent.invalid/", "http://169.254.170.20/", "127.0.0.1/a", ""}) {
    EXPECT_FALSE(is_safe_container_url(url)) << url;
  }
}

TEST(CacheFile, WhatCannotBeSavedCountsUntilTheFileChanges) {
  // The name leaves no room for the ending of a temporary file, which stops even root from saving.
  const std::string path = testing::TempDir() + std::string(253, 'c');
  std::ofstream(path) << "spent";
  save_cache_file(path, "refreshed");
  EXPECT_EQ(read_cache_file(path), "refreshed");
  std::ofstream(path) << "signed in again";
  EXPECT_EQ(read_cache_file(path), "signed in again");
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace tailrace::aws
