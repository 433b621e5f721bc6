#include "advisor/schemas/live.hpp"

#include <gmock/gmock.h>

#include "simulation/cloud.hpp"
#include "simulation/fakes/keyspaces.hpp"
#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using simulation::FakeKeyspaces;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(LiveSchema, DescribesADynamoDbTable) {
  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  cloud.dynamodb.call("CreateTable", R"({"TableName": "orders", "BillingMode": "PROVISIONED",
      "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "N"}],
      "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
      "ProvisionedThroughput": {"ReadCapacityUnits": 3, "WriteCapacityUnits": 4}})");
  const aws::Access access{.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
  aws::Client client(process, access, aws::dynamodb);
  dynamodb::Table orders(client, "orders");
  const TableDefinition definition = process.run(describe_dynamodb(orders));
  EXPECT_EQ(summary(definition), "orders(id:N|) w4 r3 provisioned");
  EXPECT_THAT(definition.notes, ElementsAre(HasSubstr("does not show auto scaling")));
  dynamodb::Table absent(client, "absent");
  EXPECT_THAT([&] { process.run(describe_dynamodb(absent)); },
              testing::Throws<Error>(testing::Property(&Error::code, Errc::not_found)));
}

TEST(LiveSchema, DescribesAKeyspacesTable) {
  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  FakeKeyspaces server(cloud.world, cloud.network, "shop", "orders", {{.name = "id", .kind = "partition_key"}});
  cql::Session session(
      process, {.server = "db:9042",
                .connect = process.connector({FakeKeyspaces::host, FakeKeyspaces::port}),
                .authentication = cql::password_authentication(FakeKeyspaces::username, FakeKeyspaces::password)});
  const auto describe = [&] { return process.run(describe_keyspaces(session, "shop", "orders")); };
  EXPECT_EQ(summary(describe()), "shop.orders id:text (id|) timestamps");
  server.has_client_timestamps = false;
  server.default_time_to_live = 60;
  server.capacity_mode = {
      {"throughput_mode", "PROVISIONED"}, {"read_capacity_units", "3"}, {"write_capacity_units", "4"}};
  EXPECT_EQ(summary(describe()), "shop.orders id:text (id|) ttl w4 r3");
  server.max_write_units = 40;
  EXPECT_EQ(summary(describe()), "shop.orders id:text (id|) ttl w40 r3");
  server.denies_auto_scaling = true;
  EXPECT_EQ(summary(describe()), "shop.orders id:text (id|) ttl w4 r3");
  EXPECT_THAT(describe().notes, ElementsAre(HasSubstr("its settings could not be read")));
}

}  // namespace
}  // namespace tailrace::keys
