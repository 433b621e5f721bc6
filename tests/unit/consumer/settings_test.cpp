#include "tailrace/settings.hpp"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include "tailrace/consumer.hpp"

namespace tailrace {
namespace {

using namespace std::chrono_literals;

auto refuses_with(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

/// It is never run.
Consumer consumer_with(const Tuning& tuning, const SettingValues& named = {}) {
  return Consumer({.stream = "orders",
                   .aws = {.region = "us-east-1", .endpoint_url = "http://127.0.0.1:1"},
                   .settings = named,
                   .tuning = tuning});
}

TEST(Tuning, EachMemberSetsTheSettingOfItsName) {
  const Consumer consumer = consumer_with({.retrieval_mode = RetrievalMode::fan_out,
                                           .max_records = 7,
                                           .idle_time_between_reads = 2s,
                                           .memory_budget_mib = 33,
                                           .stop_after_records = 5,
                                           .stop_when_caught_up = true,
                                           .checkpoint_mode = CheckpointMode::on_request,
                                           .handler_threads = 3,
                                           .max_handler_attempts = 4,
                                           .on_handler_failure = FailureAction::skip,
                                           .shutdown_grace = 1min,
                                           .log_level = LogLevel::warning,
                                           .table_name = "leases",
                                           .failover_time = 900ms});
  const SettingValues expected = {{"retrievalMode", "FANOUT"},
                                  {"maxRecords", "7"},
                                  {"idleTimeBetweenReadsInMillis", "2000"},
                                  {"memoryBudgetMiB", "33"},
                                  {"stopAfterRecords", "5"},
                                  {"stopWhenCaughtUp", "true"},
                                  {"checkpointMode", "explicit"},
                                  {"handlerThreads", "3"},
                                  {"maxHandlerAttempts", "4"},
                                  {"onHandlerFailure", "skip"},
                                  {"shutdownGraceMillis", "60000"},
                                  {"logLevel", "warning"},
                                  {"tableName", "leases"},
                                  {"failoverTimeMillis", "900"}};
  for (const auto& [name, value] : expected) EXPECT_EQ(consumer.setting(name), value) << name;
}

TEST(Tuning, WhatIsUnsetHasItsNamedValueOrItsDefault) {
  const Consumer consumer = consumer_with({}, {{"MAXRECORDS", "9"}});
  EXPECT_EQ(consumer.setting("maxRecords"), "9");
  EXPECT_EQ(consumer.setting("handlerThreads"), "8");
}

TEST(Tuning, IsCheckedAsNamedSettingsAre) {
  EXPECT_THAT([] { consumer_with({.max_records = 0}); }, refuses_with("maxRecords cannot be '0'; it takes 1 to 10000"));
  EXPECT_THAT([] { consumer_with({.shutdown_grace = -1s}); }, refuses_with("shutdownGraceMillis cannot be '-1000'"));
  EXPECT_THAT([] { consumer_with({.max_handler_attempts = 0, .on_handler_failure = FailureAction::skip}); },
              refuses_with("would never apply"));
  EXPECT_EQ(consumer_with({.on_handler_failure = FailureAction::skip}).setting("maxHandlerAttempts"), "3");
}

TEST(Tuning, MayRepeatANamedValueButNotContradictIt) {
  EXPECT_NO_THROW(consumer_with({.retrieval_mode = RetrievalMode::fan_out, .max_records = 5},
                                {{"retrievalmode", "fanout"}, {"maxRecords", " 05"}}));
  EXPECT_THAT([] { consumer_with({.stop_when_caught_up = false}, {{"stopwhencaughtup", "TRUE"}}); },
              refuses_with("stopWhenCaughtUp is 'false' in ConsumerOptions::tuning, but 'true' in"));
}

TEST(SettingValues, ALaterValueReplacesAnEarlierOneOfAnySpelling) {
  SettingValues values = {{"logformat", "text"}};
  set_setting(values, " LOGFORMAT = Json ");
  set_setting(values, "tags", "a=b");
  EXPECT_EQ(values, (SettingValues{{"logFormat", "json"}, {"tags", "a=b"}}));
  EXPECT_THAT([&] { set_setting(values, "logFormat"); }, refuses_with("logFormat has no value"));
  EXPECT_THAT([&] { setting_value(values, "logFormt"); }, refuses_with("did you mean 'logFormat'?"));
}

TEST(SettingValues, AreReadFromAFileAsAnEditorSavesIt) {
  const std::string path = testing::TempDir() + "tailrace-settings-test.properties";
  std::ofstream(path) << "\xEF\xBB\xBFmaxRecords = 5\r\n# a comment\r\nmaxrecords: 6\r\n";
  EXPECT_EQ(read_settings(path), (SettingValues{{"maxRecords", "6"}}));
  std::ofstream(path) << "\nmaxRecords = many\n";
  EXPECT_THAT([&] { read_settings(path); }, refuses_with(path + ": line 2: maxRecords cannot be 'many'"));
  std::filesystem::remove(path);
  EXPECT_THAT([&] { read_settings(path); }, refuses_with("No such file"));
}

}  // namespace
}  // namespace tailrace
