
#include <gmock/gmock.h>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

struct Logged : Fleet {
  explicit Logged(size_t shards) : Fleet(1, shards) {
    log = [this](const std::string&, const std::string& line) { lines.push_back(line); };
  }
  std::vector<std::string> lines;
};

TEST(Handoff, IsNeverAskedOfAWorkerThatHasNotTakenTheLeaseUp) {
  Logged fleet(12);
  fleet.start("a");
  fleet.expect_rest_within(10s);
  fleet.settings.discovery_interval = 8s;
  fleet.start("b");
  fleet.run_for(3s);
  fleet.settings.discovery_interval = 1s;
  fleet.start("c");
  fleet.expect_rest_within(1min);
  EXPECT_THAT(fleet.lines, Not(Contains(HasSubstr("stopped renewing"))));
}

TEST(Holder, CreatesAMergedChildThatAForeignLeaderDoesNot) {
  Logged fleet(2);
  fleet.start("a");
  fleet.expect_rest_within(10s);
  fleet.cloud.dynamodb.call("PutItem", R"({"TableName":"billing","Item":{"leaseKey":{"S":"Leader"},
      "entityType":{"S":"LEADER"},"ownerName":{"S":"java"},"leaseDuration":{"S":"3600000"},
      "recordVersionNumber":{"S":"1"}}})");
  fleet.run_for(10s);
  fleet.stream.merge(0, 1, fleet.cloud.world.wall_time());
  fleet.run_for(3s);
  ASSERT_NE(fleet.cloud.dynamodb.find(Fleet::table_name, shard_id(2)), nullptr);
  fleet.delete_lease(2);
  fleet.run_for(15s);
  EXPECT_EQ(fleet.leader(), "java");
  EXPECT_NE(fleet.cloud.dynamodb.find(Fleet::table_name, shard_id(2)), nullptr);
}

TEST(Holder, SaysWhyALeaseThatCameBackIsNotRead) {
  Logged fleet(1);
  fleet.start("a");
  fleet.habits.blocked = true;
  fleet.produce_everywhere();
  fleet.run_for(10s);
  fleet.troubles.push_back(
      {.fault = Fault::unreachable, .matching = "DynamoDB", .until = fleet.cloud.world.now() + 15s});
  fleet.run_for(1min);
  EXPECT_THAT(fleet.lines, Contains(HasSubstr("whose last handler for it has not returned")).Times(1));
  fleet.habits.blocked = false;
  fleet.expect_rest_within(1min);
}

}  // namespace
}  // namespace tailrace::simulation
