#include <fmt/format.h>
#include <gmock/gmock.h>

#include "admin/migration/offline.hpp"
#include "fleet/store/schema.hpp"
#include "simulation/migration/deployment.hpp"
#include "simulation/temporary_folder.hpp"
#include "source/catalog/aws_catalog.hpp"

namespace tailrace::simulation {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

/// One more than a transaction moves.
constexpr size_t extra_items = 26;
constexpr Duration slow_pace = 10min;
constexpr Duration quick_pace = 15s;

std::vector<std::string> keys_in_lease_table(Deployment& app) {
  std::vector<std::string> keys;
  for (const Attribute* item : app.fleet.cloud.dynamodb.items(Fleet::table_name))
    keys.emplace_back(item->text_of("leaseKey"));
  return keys;
}

void roll_back(Deployment& app, bool to_2x = false) {
  app.operate([&](fleet::Tables& tables) { return admin::plan_rollback(tables, app.fleet.settings, to_2x); });
}

void deploy_phase(Deployment& app, int phase) {
  app.fleet.settings.migrate_to_single_table = phase == 2;
  app.deploy();
}

void deploy_as(Deployment& app, VersionConfig config) {
  app.fleet.settings.version_config = config;
  app.deploy();
}

void begin_with_three_tables(Deployment& app, size_t items) {
  app.fleet.settings.create_three_tables = true;
  deploy_phase(app, 1);
  app.run_until_version("3X");
  app.audit.track("Migration3.0");
  for (size_t number = 0; number < items; ++number) {
    const std::string key = fmt::format("stream-{}", number);
    app.fleet.cloud.dynamodb.call("PutItem", fmt::format(R"({{"TableName":"{}","Item":{{"key":{{"S":"{}"}},
        "entityType":{{"S":"STREAM"}},"streamId":{{"S":"id-{}"}}}}}})",
                                                         Fleet::coordinator_table_name, key, number));
    app.audit.track(key);
  }
}

void reach_second_bake(Deployment& app, size_t items) {
  begin_with_three_tables(app, items);
  app.run_until_status("DEPLOYED");
  deploy_phase(app, 2);
  app.run_until_status("PENDING");
}

void to_one_table(Deployment& app) {
  reach_second_bake(app, extra_items);
  app.run_until_status("COMPLETE");
  app.operate([&](fleet::Tables& tables) { return admin::plan_cleanup(tables, app.fleet.settings); });
  deploy_phase(app, 1);
  app.come_to_rest();
  EXPECT_THAT(app.audit.statuses, ElementsAre("UNKNOWN", "INIT", "DEPLOYED", "PENDING", "COMPLETE"));
  EXPECT_THAT(app.fleet.cloud.dynamodb.items(Fleet::coordinator_table_name), IsEmpty());
  EXPECT_THAT(app.fleet.cloud.dynamodb.items(MigrationAudit::metrics_table_name), IsEmpty());
  EXPECT_NE(app.fleet.cloud.dynamodb.find(Fleet::table_name, "Leader"), nullptr);
}

void back_to_three_tables_and_on(Deployment& app) {
  app.fleet.settings.migration_bake_seconds = std::chrono::seconds(4h).count();
  reach_second_bake(app, 1);
  deploy_phase(app, 1);
  roll_back(app);
  EXPECT_THAT(keys_in_lease_table(app), Each(StartsWith("shardId-"))) << "KCL 3.4 could not run";
  app.run_until_status("DEPLOYED");
  deploy_phase(app, 2);
  app.run_until_status("COMPLETE");
  app.come_to_rest();
  EXPECT_THAT(app.audit.statuses, ElementsAre("UNKNOWN", "INIT", "DEPLOYED", "PENDING", "DEPLOYED", "UNKNOWN", "INIT",
                                              "DEPLOYED", "PENDING", "COMPLETE"));
}

void reach_3x_with_rollback(Deployment& app) {
  app.fleet.cloud.dynamodb.index_build_time = 20min;
  app.fleet.ledger.leases_are_stolen = true;
  app.audit.leases_only = true;
  deploy_as(app, VersionConfig::phase_1);
  app.run_for(1min);
  app.fleet.settings.version_config = VersionConfig::compatible_with_2x;
  app.deploy();
  app.run_for(app.fleet.settings.upgrade_bake / 2);
  app.audit.leases_only = false;
  app.run_until_version("3X_WITH_ROLLBACK");
  app.come_to_rest();
}

void roll_back_to_2x(Deployment& app) {
  roll_back(app);
  app.run_for(3min);
  roll_back(app);
}

void from_2x_with_a_rollback(Deployment& app) {
  reach_3x_with_rollback(app);
  roll_back_to_2x(app);
  app.operate([&](fleet::Tables& tables) { return admin::plan_roll_forward(tables, app.fleet.settings); });
  app.run_until_version("3X_WITH_ROLLBACK");
  deploy_as(app, VersionConfig::v3);
  app.run_until_version("3X");
  app.come_to_rest();
  EXPECT_THAT(app.audit.versions, ElementsAre("INIT", "UPGRADE_FROM_2X", "3X_WITH_ROLLBACK", "2X", "UPGRADE_FROM_2X",
                                              "3X_WITH_ROLLBACK", "3X"));
  EXPECT_THAT(app.fleet.cloud.dynamodb.items(Fleet::coordinator_table_name), IsEmpty());
}

void all_the_way_back_to_2x(Deployment& app) {
  reach_3x_with_rollback(app);
  roll_back_to_2x(app);
  deploy_as(app, VersionConfig::phase_1);
  roll_back(app, true);
  app.audit.leases_only = true;
  app.run_for(2 * app.fleet.settings.upgrade_bake);
  app.fleet.run_for(2min);
  EXPECT_EQ(app.fleet.ledger.backlog(), 0);
  EXPECT_THAT(keys_in_lease_table(app), Each(StartsWith("shardId-")));
  EXPECT_THAT(app.audit.versions, ElementsAre("INIT", "UPGRADE_FROM_2X", "3X_WITH_ROLLBACK", "2X", "INIT"));
}

Deployment::Planner offline_move(Deployment& app) {
  app.audit.is_offline = true;
  return [&app](fleet::Tables& tables) -> Task<admin::MigrationSteps> {
    const TemporaryFolder backups;
    const auto catalog = source::make_aws_catalog(tables.client().runtime(), {.access = {.region = "us-east-1"}});
    admin::OfflineMigration migration(tables, *catalog, app.fleet.settings, Logger([](LogLevel, std::string_view) {}));
    co_await migration.plan();
    co_await migration.apply(backups.path());
    co_return admin::MigrationSteps{};
  };
}

void finish_offline(Deployment& app) {
  app.operate(offline_move(app));
  app.operate([&](fleet::Tables& tables) { return admin::plan_cleanup(tables, app.fleet.settings); });
  app.deploy();
  app.come_to_rest();
  EXPECT_EQ(app.audit.statuses.back(), "COMPLETE");
  EXPECT_THAT(app.fleet.cloud.dynamodb.items(Fleet::coordinator_table_name), IsEmpty());
  EXPECT_NE(app.fleet.cloud.dynamodb.find(Fleet::table_name, "Leader"), nullptr);
}

void offline_after_a_stop(Deployment& app) {
  begin_with_three_tables(app, 2 * extra_items);
  app.run_for(5min);
  const size_t duplicates = app.fleet.ledger.duplicates();
  app.stop_all();
  finish_offline(app);
  EXPECT_EQ(app.fleet.ledger.duplicates(), duplicates);
}

void offline_after_a_crash(Deployment& app) {
  begin_with_three_tables(app, 1);
  app.come_to_rest();
  app.crash_all();
  finish_offline(app);
}

struct Story {
  const char* name;
  void (*tell)(Deployment&);
  Duration pace;
  /// The writes that it takes when nothing goes wrong.
  size_t least_steps;
};

struct Kind {
  const char* name;
  Fault fault;
  bool crash;
};

using AtEveryStep = testing::TestWithParam<std::tuple<Story, Kind>>;

TEST_P(AtEveryStep, KeepsEveryRule) {
  const auto& [story, kind] = GetParam();
  Deployment calm(story.pace, std::nullopt);
  story.tell(calm);
  ASSERT_GE(calm.steps.size(), story.least_steps);
  for (size_t step = 0; step < calm.steps.size(); ++step) {
    SCOPED_TRACE(fmt::format("at step {}, {}", step, calm.steps[step]));
    Deployment app(story.pace, Mishap{step, kind.fault, kind.crash});
    EXPECT_NO_THROW(story.tell(app));
    EXPECT_GT(app.steps.size(), step);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Migration, AtEveryStep,
    testing::Combine(testing::Values(Story{"ToOneTable", to_one_table, slow_pace, 9},
                                     Story{"BackToThreeTablesAndOn", back_to_three_tables_and_on, slow_pace, 14},
                                     Story{"From2xWithARollback", from_2x_with_a_rollback, quick_pace, 9},
                                     Story{"AllTheWayBackTo2x", all_the_way_back_to_2x, quick_pace, 6},
                                     Story{"OfflineAfterAStop", offline_after_a_stop, quick_pace, 8},
                                     Story{"OfflineAfterACrash", offline_after_a_crash, quick_pace, 9}),
                     testing::Values(Kind{"CrashBefore", Fault::request_lost, true},
                                     Kind{"CrashAfter", Fault::none, true}, Kind{"ReplyLost", Fault::reply_lost, false},
                                     Kind{"LandsLate", Fault::lands_late, false})),
    [](const auto& test) { return fmt::format("{}_{}", std::get<0>(test.param).name, std::get<1>(test.param).name); });

using OfflineMigration = testing::TestWithParam<std::chrono::seconds>;

// The ledger fails the test if two workers read one shard, and `expect_steady_for` if two lead.
TEST_P(OfflineMigration, IsFencedAgainstAWorkerThatStartsAtAnyWrite) {
  size_t writes = 0;
  for (size_t start_at = 0; start_at <= writes; ++start_at) {
    SCOPED_TRACE(fmt::format("at write {}", start_at));
    Deployment app(1s, std::nullopt);
    begin_with_three_tables(app, extra_items);
    app.come_to_rest();
    app.crash_all();
    app.fleet.produce_everywhere();
    size_t sent = 0;
    app.on_operator_step = [&](Process& command) {
      if (sent++ != start_at) return;
      command.pause(GetParam());
      app.fleet.cloud.world.after({}, [&] { app.fleet.start("a"); });
    };
    const bool moved = app.try_to_operate(offline_move(app));
    writes = std::max(writes, sent - 1);
    app.fleet.start("c");
    app.fleet.run_for(2min);
    app.come_to_rest();
    app.fleet.expect_steady_for(40s);
    EXPECT_EQ(app.audit.statuses.back() == "COMPLETE", moved);
  }
  EXPECT_GE(writes, 5);
}

INSTANTIATE_TEST_SUITE_P(HeldUp, OfflineMigration, testing::Values(0s, 5s, 100s),
                         [](const auto& test) { return fmt::format("{}s", test.param.count()); });

TEST(Migration, RefusesToMoveARunningFleetOffline) {
  Deployment app(quick_pace, std::nullopt);
  begin_with_three_tables(app, 1);
  app.on_operator_step = [](Process&) { ADD_FAILURE() << "it wrote"; };
  EXPECT_FALSE(app.try_to_operate(offline_move(app)));
}

TEST(Migration, RepeatsNoRecordOnTheWayToOneTable) {
  Deployment app(slow_pace, std::nullopt);
  to_one_table(app);
  EXPECT_EQ(app.fleet.ledger.duplicates(), 0);
}

TEST(Migration, BuildsTheIndexAgainIfItIsDeletedDuringTheUpgrade) {
  Deployment app(quick_pace, std::nullopt);
  app.fleet.ledger.leases_are_stolen = true;
  deploy_as(app, VersionConfig::compatible_with_2x);
  app.run_until_version("UPGRADE_FROM_2X");
  app.run_for(2min);
  app.operate([](fleet::Tables& tables) -> Task<admin::MigrationSteps> {
    co_await fleet::delete_owner_index(tables.in_lease_table().table());
    co_return admin::MigrationSteps{};
  });
  EXPECT_NO_THROW(app.run_until_version("3X_WITH_ROLLBACK"));
}

TEST(Migration, KeepsItsBakeThroughChangesOfLeader) {
  Deployment app(slow_pace, std::nullopt);
  reach_second_bake(app, 1);
  const Duration began = app.fleet.cloud.world.now();
  for (int change = 0; change < 6; ++change) {
    const std::string leader = app.fleet.leader();
    if (change % 2 == 0) {
      app.fleet.find(leader)->process.pause(2h);
    } else {
      app.redeploy(leader);
    }
    app.run_for(3h);
    ASSERT_NE(app.fleet.leader(), leader);
  }
  app.run_until_status("COMPLETE");
  EXPECT_LT(app.fleet.cloud.world.now() - began, 24h + 3 * slow_pace);
  EXPECT_THAT(app.audit.statuses, ElementsAre("UNKNOWN", "INIT", "DEPLOYED", "PENDING", "COMPLETE"));
}

TEST(Migration, BakesAgainAfterOneWorkerGoesBackToPhaseOne) {
  Deployment app(slow_pace, std::nullopt);
  reach_second_bake(app, 1);
  app.run_for(20h);
  const std::string follower = app.fleet.leader() == "a" ? "b" : "a";
  app.fleet.settings.migrate_to_single_table = false;
  app.redeploy(follower);
  app.run_for(30h);
  EXPECT_EQ(app.audit.statuses.back(), "DEPLOYED");
  deploy_phase(app, 2);
  app.run_until_status("COMPLETE");
  app.come_to_rest();
}

TEST(Migration, WaitsOutFailedReadsWithoutLosingItsBake) {
  Deployment app(slow_pace, std::nullopt);
  reach_second_bake(app, 1);
  app.run_for(22h);
  app.fleet.troubles.push_back({.fault = Fault::server_error,
                                .matching = MigrationAudit::metrics_table_name,
                                .until = app.fleet.cloud.world.now() + 4h});
  app.run_for(4h - slow_pace);
  EXPECT_EQ(app.audit.statuses.back(), "PENDING");
  app.run_until_status("COMPLETE");
  EXPECT_THAT(app.audit.statuses, ElementsAre("UNKNOWN", "INIT", "DEPLOYED", "PENDING", "COMPLETE"));
}

}  // namespace
}  // namespace tailrace::simulation
