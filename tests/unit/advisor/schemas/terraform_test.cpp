#include <gmock/gmock.h>

#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* table_values =
    R"({"name": "orders", "billing_mode": "PROVISIONED", "hash_key": "id", "range_key": "",
  "write_capacity": 5, "read_capacity": 6, "attribute": [{"name": "n", "type": "N"}], "on_demand_throughput": [],
  "local_secondary_index": [{"name": "l", "range_key": "n", "projection_type": "KEYS_ONLY", "non_key_attributes": []}],
  "global_secondary_index": [{"name": "g", "hash_key": "a", "range_key": null, "key_schema": [], "write_capacity": 1},
    {"name": "wide", "hash_key": "", "projection_type": "ALL", "key_schema": [{"attribute_name": "b", "key_type": "HASH"},
      {"attribute_name": "a", "key_type": "HASH"}, {"attribute_name": "n", "key_type": "RANGE"}]}]})";
constexpr const char* table_summary =
    "orders(id|) w5 r6 provisioned; global g(a|) w1; global wide(b,a|n:N); local l(id|n:N) +";

std::string plan_of(std::string_view after_unknown, std::string_view more = "") {
  return fmt::format(R"({{"format_version": "1.2", "resource_changes": [
      {{"address": "aws_dynamodb_table.gone", "type": "aws_dynamodb_table", "change": {{"after": null}}}},
      {{"address": "data.aws_dynamodb_table.d", "mode": "data", "type": "aws_dynamodb_table", "change": {{"after": {{}}}}}},
      {{"address": "aws_dynamodb_table.t", "type": "aws_dynamodb_table", "change": {{"after": {}, "after_unknown": {}}}}}{}]}})",
                     table_values, after_unknown, more);
}

TEST(TerraformSchema, BothFormsOfStateGiveTheSameTable) {
  const std::string shown = R"({"format_version": "1.0", "values": {"root_module": {"child_modules": [
    {"address": "module.store", "resources": [
      {"address": "module.store.aws_dynamodb_table.this[\"a\"]", "type": "aws_dynamodb_table", "index": "a", "values": @},
      {"address": "module.store.aws_dynamodb_table.other", "type": "aws_dynamodb_table", "values": {"name": "hunter2"},
       "sensitive_values": {"name": true}}]}]}}})";
  const std::string raw = R"({"version": 4, "terraform_version": "1.9.0", "resources": [
    {"module": "module.store", "type": "aws_dynamodb_table", "name": "this", "instances": [{"index_key": "a", "attributes": @}]},
    {"module": "module.store", "type": "aws_dynamodb_table", "name": "other", "instances": [{"attributes": {"name": "hunter2"},
     "sensitive_attributes": [[{"type": "get_attr", "value": "name"}]]}]}]})";
  for (const std::string& form : {shown, raw}) {
    const std::string state = replaced(form, "@", table_values);
    for (const char* name :
         {"orders", "this", "aws_dynamodb_table.this", R"(module.store.aws_dynamodb_table.this["a"])"})
      EXPECT_EQ(outcome(state, name), table_summary) << name;
    for (const char* name : {"", "module.store", "other", "hunter2"})
      EXPECT_THAT(outcome(state, name),
                  testing::AllOf(HasSubstr("aws_dynamodb_table.other"), Not(HasSubstr("hunter2"))));
    EXPECT_THAT(outcome(replaced(state, R"("hunter2")", R"("hunter2)")),
                testing::AllOf(HasSubstr("is not valid JSON"), Not(HasSubstr("hunter2"))));
  }
}

TEST(TerraformSchema, APlanTellsUnknownFromUnset) {
  EXPECT_EQ(outcome(plan_of(R"({"arn": true, "global_secondary_index": [{"key_schema": true}, {"hash_key": true}]})")),
            table_summary);
  EXPECT_THAT(outcome(plan_of(R"({"range_key": true})")), HasSubstr("range_key is not known, because Terraform knows"));
  EXPECT_THAT(outcome(plan_of(R"({"write_capacity": true})")), HasSubstr("blind: Capacity was not checked: write_"));
  EXPECT_THAT(outcome(replaced(plan_of(R"({"name": true})"), R"("orders")", "null")),
              HasSubstr("aws_dynamodb_table.t(id|)"));
}

TEST(TerraformSchema, TakesScalingAndIndexesFromOtherResources) {
  const char* more = R"(,
    {"type": "aws_appautoscaling_target", "change": {"after": {"resource_id": "table/orders/index/own", "max_capacity": 70,
      "scalable_dimension": "dynamodb:index:ReadCapacityUnits"}}},
    {"type": "aws_appautoscaling_target", "change": {"after": {"resource_id": "table/orders2", "max_capacity": 80,
      "scalable_dimension": "dynamodb:table:WriteCapacityUnits"}}},
    {"type": "aws_dynamodb_global_secondary_index", "change": {"after": {"table_name": "orders", "index_name": "own",
      "key_schema": [{"attribute_name": "x", "attribute_type": "B", "key_type": "HASH"}],
      "projection": [{"projection_type": "INCLUDE", "non_key_attributes": ["y"]}],
      "provisioned_throughput": [{"write_capacity_units": 2, "read_capacity_units": 3}]}}})";
  EXPECT_EQ(outcome(plan_of("{}", more)), replaced(table_summary, "; local", "; global own(x:B|) +y w2 r70; local"));
}

TEST(TerraformSchema, ReadsAKeyspacesTable) {
  const char* more = R"(, {"address": "aws_keyspaces_table.k", "type": "aws_keyspaces_table", "change": {
    "after_unknown": {"capacity_specification": true}, "after": {"keyspace_name": "shop", "table_name": "lines",
      "ttl": [{"status": "ENABLED"}], "client_side_timestamps": [], "schema_definition": [{
        "column": [{"name": "at", "type": "int"}, {"name": "id", "type": "uuid"}], "partition_key": [{"name": "id"}],
        "clustering_key": [{"name": "at", "order_by": "DESC"}], "static_column": []}]}}})";
  EXPECT_EQ(outcome(plan_of("{}", more), "shop.lines"), "shop.lines at:int:desc id:uuid (id|at) ttl");
}

TEST(TerraformSchema, TellsTablesOfOneNameApartByRegionOrProvider) {
  const auto resource = [](std::string_view type, std::string_view name, std::string_view attributes) {
    return fmt::format(
        R"({{"type": "{0}", "name": "{1}", "provider": "aws.{1}", "instances": [{{"attributes": {{"region": "{1}", {2}}}}}]}})",
        type, name, attributes);
  };
  const char* table = R"("name": "orders", "hash_key": "k", "read_capacity": 5)";
  const std::string state = fmt::format(
      R"({{"terraform_version": "1.9.0", "resources": [{}, {}, {}]}})", resource("aws_dynamodb_table", "east", table),
      resource("aws_dynamodb_table", "west", table),
      resource(
          "aws_appautoscaling_target", "west",
          R"("resource_id": "table/orders", "max_capacity": 70, "scalable_dimension": "dynamodb:table:ReadCapacityUnits")"));
  const auto without = [](std::string text, std::string_view member) {
    while (text.contains(member)) text = replaced(text, member, "unread");
    return text;
  };
  for (const char* member : {"region", "provider"}) {
    EXPECT_EQ(outcome(without(state, member), "east"), "orders(k|) r5") << member;
    EXPECT_EQ(outcome(without(state, member), "west"), "orders(k|) r70") << member;
  }
  EXPECT_THAT(outcome(without(without(state, "region"), "provider"), "east"),
              HasSubstr("no region or provider tells them apart"));
}

TEST(TerraformSchema, AnAddressBecomesAValidName) {
  const std::string plan = replaced(plan_of(R"({"name": true})"), R"("orders")", "null");
  EXPECT_THAT(outcome(replaced(plan, "table.t", R"(table.t[\"a b\"])")),
              testing::StartsWith("aws_dynamodb_table.t_a_b(id|)"));
}

}  // namespace
}  // namespace tailrace::keys
