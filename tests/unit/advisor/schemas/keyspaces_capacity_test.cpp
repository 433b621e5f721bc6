#include <gmock/gmock.h>

#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::HasSubstr;

constexpr const char* scaled_resource = R"(
Type: AWS::Cassandra::Table
Properties:
  TableName: visits
  PartitionKeyColumns: [{ColumnName: k, ColumnType: int}]
  BillingMode: {Mode: PROVISIONED, ProvisionedThroughput: {ReadCapacityUnits: 30, WriteCapacityUnits: 7}}
  AutoScalingSpecifications:
    ReadCapacityAutoScaling:
      {MinimumUnits: 2, MaximumUnits: 800, ScalingPolicy: {TargetTrackingScalingPolicyConfiguration: {TargetValue: 55.5}}}
)";

std::string printed(std::string_view schema) { return to_cql(std::get<cql::Table>(read_schema(schema).table)); }

TEST(KeyspacesCapacity, TheCqlKeepsProvisionedUnitsApartFromAutoScaling) {
  EXPECT_THAT(printed(scaled_resource),
              testing::EndsWith(
                  "'read_capacity_units': 30, 'write_capacity_units': 7}}\n  AND AUTOSCALING_SETTINGS = {\n    "
                  "'provisioned_read_capacity_autoscaling_update': {'autoscaling_disabled': false, 'minimum_units': 2, "
                  "'maximum_units': 800, "
                  "'scaling_policy': {'target_tracking_scaling_policy_configuration': {'target_value': 55.5}}}};"));
  EXPECT_THAT(read_schema(scaled_resource).notes, testing::IsEmpty());
}

TEST(KeyspacesCapacity, TheLowestReplicaLimitsReads) {
  const std::vector<std::pair<std::string, int>> cases = {
      {"ReadCapacityUnits: 9", 800},
      {"ReadCapacityAutoScaling: {MaximumUnits: 60}", 60},
      {"ReadCapacityAutoScaling: {MaximumUnits: 900}", 800},
      {"ReadCapacityAutoScaling: {AutoScalingDisabled: true}", 30},
      {"ReadCapacityUnits: 9, ReadCapacityAutoScaling: {AutoScalingDisabled: true}", 9}};
  for (const auto& [replica, units] : cases) {
    const std::string resource =
        fmt::format("{}  ReplicaSpecifications: [{{Region: eu-west-1, {}}}]", scaled_resource, replica);
    for (const std::string& schema : {resource, printed(resource)})
      EXPECT_EQ(outcome(schema), fmt::format("visits k:int (k|) w7 r{}", units)) << schema;
  }
}

TEST(KeyspacesCapacity, ReadsTheReplicasOfARequestAndOfAReply) {
  const char* table = R"({"tableName": "visits",
    "schemaDefinition": {"allColumns": [{"name": "k", "type": "int"}], "partitionKeys": [{"name": "k"}]},
    "capacitySpecification": {"throughputMode": "PROVISIONED", "readCapacityUnits": 30, "writeCapacityUnits": 7},
    "replicaSpecifications": [{"region": "eu-west-1", @}]})";
  for (const char* replica : {R"("readCapacityUnits": 4)", R"("capacitySpecification": {"readCapacityUnits": 4})"})
    EXPECT_THAT(outcome(replaced(table, "@", replica)), HasSubstr("w7 r4"));
}

}  // namespace
}  // namespace tailrace::keys
