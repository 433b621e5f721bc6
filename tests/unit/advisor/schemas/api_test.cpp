#include <gmock/gmock.h>

#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* orders_request = R"({"TableName": "orders",
  "AttributeDefinitions": [{"AttributeName": "at", "AttributeType": "N"}],
  "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}, {"AttributeName": "at", "KeyType": "RANGE"}],
  "ProvisionedThroughput": {"WriteCapacityUnits": 5, "ReadCapacityUnits": "7"},
  "GlobalSecondaryIndexes": [{"IndexName": "wide", "ItemCount": 2, "IndexSizeBytes": 30,
    "KeySchema": [{"AttributeName": "b", "KeyType": "HASH"}, {"AttributeName": "a", "KeyType": "HASH"},
                  {"AttributeName": "at", "KeyType": "RANGE"}, {"AttributeName": "c", "KeyType": "RANGE"}],
    "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["note"]}}]})";
constexpr const char* orders_summary =
    "orders(id|at:N) w5 r7 provisioned; global wide(b,a|at:N,c) +note 2 items 30 bytes";

TEST(ApiSchema, ARequestAndBothRepliesAreAlike) {
  for (const char* form : {"@", R"({"Table": @})", R"({"TableDescription": @})", "[@]", "\xef\xbb\xbf\r\n\t@\r\n"})
    EXPECT_EQ(outcome(replaced(form, "@", orders_request)), orders_summary) << form;
}

TEST(ApiSchema, ADescriptionInYamlGivesTheSizeAndWarnsOfAutoScaling) {
  const std::string described =
      "Table:\r\n  AttributeDefinitions:\r\n  - AttributeName: y\r\n    AttributeType: N\r\n  ItemCount: 3\r\n"
      "  KeySchema:\r\n  - AttributeName: y\r\n    KeyType: HASH\r\n  TableName: t\r\n  TableSizeBytes: 90\r\n"
      "  TableStatus: ACTIVE\r\n  ProvisionedThroughput: {ReadCapacityUnits: 0, WriteCapacityUnits: 4}\r\n";
  EXPECT_EQ(outcome(described), "t(y:N|) w4 3 items 90 bytes provisioned");
  EXPECT_THAT(read_schema(described).notes, ElementsAre(HasSubstr("does not show auto scaling")));
  const TableDefinition on_demand =
      read_schema(described + "  BillingModeSummary: {BillingMode: PAY_PER_REQUEST}\n" +
                  "  OnDemandThroughput: {MaxReadRequestUnits: 9, MaxWriteRequestUnits: -1}");
  EXPECT_EQ(summary(on_demand), "t(y:N|) r9 3 items 90 bytes");
  EXPECT_THAT(on_demand.notes, ElementsAre());
}

TEST(ApiSchema, RefusesWhatDynamoDbWould) {
  const std::string more = R"("c", "KeyType": "HASH"}, {"AttributeName": "d", "KeyType": "HASH"},
                              {"AttributeName": "e", "KeyType": "HASH")";
  const std::vector<std::array<std::string, 3>> cases = {
      {"RANGE", "HASH", "it has 2 attributes in its partition key"},
      {"HASH", "RANGE", "it has no partition key"},
      {"HASH", "PARTITION", "KeySchema[0].KeyType should be HASH or RANGE"},
      {R"("id")", R"("at")", "it has 'at' twice in its key"},
      {R"("id")", "null", "KeySchema[0].AttributeName is missing"},
      {R"("c", "KeyType": "RANGE")", more, "index 'wide' has 5 attributes in its partition key"},
      {"Global", "Local", "index 'wide' has 2 attributes in its partition key"},
      {R"("N")", R"("Number")", "AttributeType should be S, N or B"},
      {R"("7")", R"("seven")", "ReadCapacityUnits should be a whole number"},
      {"INCLUDE", "SOME", "should be ALL, KEYS_ONLY or INCLUDE"}};
  for (const auto& [from, to, complaint] : cases)
    EXPECT_THAT(outcome(replaced(orders_request, from, to)), HasSubstr(complaint));
}

TEST(ApiSchema, ReadsKeyspaces) {
  const std::string table = R"({"keyspaceName": "shop", "tableName": "orders", "schemaDefinition": {
      "allColumns": [{"name": "at", "type": "timestamp"}, {"name": "id", "type": "TEXT"}, {"name": "day", "type": "date"},
                     {"name": "lines", "type": "map<text, frozen<line>>"}],
      "partitionKeys": [{"name": "id"}, {"name": "day"}], "clusteringKeys": [{"name": "at", "orderBy": "DESC"}],
      "staticColumns": [{"name": "lines"}]},
    "capacitySpecification": {"throughputMode": "PROVISIONED", "readCapacityUnits": 3, "writeCapacityUnits": 4},
    "autoScalingSpecification": {"writeCapacityAutoScaling": {"maximumUnits": 40},
                                 "readCapacityAutoScaling": {"maximumUnits": 30, "autoScalingDisabled": true}},
    "ttl": {"status": "ENABLED"}, "defaultTimeToLive": 0, "clientSideTimestamps": {"status": "ENABLED"}})";
  const std::string expected =
      "shop.orders at:timestamp:desc id:text day:date lines:map<text, frozen<line>>:static (id, day|at) ttl timestamps "
      "w40 r3";
  EXPECT_EQ(outcome(table), expected);
  EXPECT_EQ(outcome(to_cql(std::get<cql::Table>(read_schema(table).table))), expected);
  EXPECT_THAT(outcome(replaced(table, "TEXT", "text, x int")), HasSubstr("allColumns[1].type should be a CQL type"));
  EXPECT_THAT(outcome(replaced(table, R"({"name": "id"})", R"({"name": "di"})")),
              HasSubstr("one of the table's columns"));
}

TEST(WorkbenchSchema, ReadsTheChosenTable) {
  const std::string model = R"({"ModelName": "shop", "DataModel": [
    {"TableName": "odd", "KeyAttributes": {"PartitionKeys": 1}},
    {"TableName": "orders", "BillingMode": "PROVISIONED",
     "KeyAttributes": {"PartitionKey": {"AttributeName": "pk", "AttributeType": "B"}},
     "GlobalSecondaryIndexes": [{"IndexName": "g", "Projection": {"ProjectionType": "KEYS_ONLY"}, "KeyAttributes": {
       "PartitionKey": {"AttributeName": "a", "AttributeType": "S"}, "SortKey": {"AttributeName": "b", "AttributeType": "N"}}}],
     "ProvisionedCapacitySettings": {"ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5},
       "AutoScalingWrite": {"ScalableTargetRequest": {"MaxCapacity": 10}}}}]})";
  EXPECT_EQ(outcome(model, "Orders"), "orders(pk:B|) w10 r5 provisioned; global g(a|b:N) +");
  EXPECT_THAT(outcome(model, "odd"), HasSubstr("KeyAttributes should be only a PartitionKey and a SortKey"));
  EXPECT_EQ(outcome(model), "refused: the schema has 2 tables: odd, orders; choose one of them with --table");
  EXPECT_THAT(outcome(model, "order"), HasSubstr("has no table 'order', only odd, orders"));
}

}  // namespace
}  // namespace tailrace::keys
