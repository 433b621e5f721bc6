#include <fstream>

#include <gmock/gmock.h>

#include "simulation/temporary_folder.hpp"
#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* stack = R"(
Parameters:
  Stage: {Type: String, Default: prod}
  Keys: {Type: CommaDelimitedList, Default: "id, at"}
  Unused: {Type: String, Default: x}
  Open: {Type: String}
  Stored: {Type: "AWS::SSM::Parameter::Value<String>", Default: /path}
Mappings:
  Sizes: {prod: {Writes: "50"}}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsOpen: !Equals [!Ref Open, x]
  IsSmall: !And [!Condition IsOpen, !Not [!Condition IsProd]]
Resources:
  Broken: {Type: AWS::DynamoDB::Table, Properties: [1]}
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub ["${Stage}-${what}", {what: !Join ["", [ord, ers]]}]
      KeySchema:
        - {AttributeName: !Select [0, !Ref Keys], KeyType: HASH}
        - !If [IsSmall, !Ref AWS::NoValue, {AttributeName: {"Fn::Select": ["1", {Ref: Keys}]}, KeyType: RANGE}]
      ProvisionedThroughput: {WriteCapacityUnits: !FindInMap [Sizes, !Ref Stage, Writes], ReadCapacityUnits: 5}
      GlobalSecondaryIndexes:
        - !If [IsProd, !Ref AWS::NoValue, {IndexName: debug}]
        - IndexName: g
          KeySchema: [{AttributeName: a, KeyType: HASH}]
          ProvisionedThroughput: {WriteCapacityUnits: 1, ReadCapacityUnits: 2}
  Scaling:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProd
    Properties:
      ResourceId: !Sub table/${Orders}/index/g
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MaxCapacity: 100
)";

TEST(TemplateSchema, ResolvesFunctionsWithTheParametersDefaults) {
  for (const char* name : {"Orders", "prod-orders", "orders"})
    EXPECT_EQ(outcome(stack, name), "prod-orders(id|at) w50 r5 provisioned; global g(a|) w100 r2");
  EXPECT_THAT(read_schema(stack, "Orders").notes,
              testing::UnorderedElementsAre("Parameter Stage is taken to be its default, 'prod'.",
                                            "Parameter Keys is taken to be its default, 'id, at'."));
  EXPECT_THAT(outcome(stack), HasSubstr("2 tables: Broken, Orders (prod-orders)"));
  EXPECT_THAT(outcome(stack, "Broken"), HasSubstr("table 'Broken' in the schema: its definition should be a map"));
}

TEST(TemplateSchema, OnlyAnUnknownKeyRefuses) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"!Select [0, !Ref Keys]", "!Ref Open",
       "refused: table 'Orders' in the schema: KeySchema[0].AttributeName is not known, because parameter Open has no"},
      {"!Select [0, !Ref Keys]", "!Ref Stored", "comes from Parameter Store"},
      {"!Select [0, !Ref Keys]", "'{{resolve:ssm:key}}'", "a dynamic reference"},
      {"!If [IsSmall", "!If [IsOpen", "refused: table 'Orders' in the schema: KeySchema[1] is not known"},
      {"ReadCapacityUnits: 5", "ReadCapacityUnits: !ImportValue r",
       "w50 provisioned; global g(a|) w100 r2; blind: Capacity was not checked: "
       "ProvisionedThroughput.ReadCapacityUnits"},
      {"!If [IsProd", "!If [IsOpen", "global g(a|) w100 r2; blind: An index was left out: GlobalSecondaryIndexes[0]"},
      {"Condition: IsProd\n", "Condition: IsSmall\n", "global g(a|) w1 r2"},
      {"Condition: IsProd\n", "Condition: IsOpen\n", "g(a|) r2; blind: Capacity was not checked: whether Scaling is"},
      {"${Stage}-", "${AWS::StackName}-", "Orders(id|at) w50 r5 provisioned; global g(a|) w100 r2"},
      {"TableName:", "BillingMode: !Ref Open\n      TableName:", "(id|at); global g(a|); blind: Capacity was not"},
      {"TableName:", "Fn::Transform: {Name: m}\n      TableName:", "blind: A macro"},
      {"KeySchema:", "Fn::Transform:", "its key is left to a macro"},
      {"IsProd: !Equals [!Ref Stage, prod]", "IsProd: !Not [!Condition IsProd]", "past a limit"}};
  for (const auto& [from, to, expected] : cases)
    EXPECT_THAT(outcome(replaced(stack, from, to), "Orders"), HasSubstr(expected)) << to;
}

TEST(TemplateSchema, DoesNotShowASecretDefault) {
  const std::string secret = replaced(stack, R"("id, at")", R"("id, at, hunter2", NoEcho: true)");
  EXPECT_THAT(read_schema(secret, "Orders").notes, Contains("Parameter Keys is taken to be its default."));
}

TEST(TemplateSchema, ReadsWhatTheCdkSynthesises) {
  const char* synthesised = R"({"Resources": {
    "StoreOrders1A2B3C4D": {"Type": "AWS::DynamoDB::GlobalTable", "Metadata": {"aws:cdk:path": "App/Store/Orders/Resource"},
      "Properties": {"BillingMode": "PROVISIONED", "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "WriteProvisionedThroughputSettings": {"WriteCapacityAutoScalingSettings": {"MaxCapacity": 20}},
        "GlobalSecondaryIndexes": [{"IndexName": "g", "KeySchema": [{"AttributeName": "a", "KeyType": "HASH"}]}],
        "Replicas": [{"ReadProvisionedThroughputSettings": {"ReadCapacityAutoScalingSettings": {"MaxCapacity": 25}}},
          {"ReadProvisionedThroughputSettings": {"ReadCapacityUnits": 10},
           "GlobalSecondaryIndexes": [{"IndexName": "g", "ReadProvisionedThroughputSettings": {"ReadCapacityUnits": 3}}]}]}},
    "Users0FEDCBA9": {"Type": "AWS::DynamoDB::Table", "Properties": {"KeySchema": [{"AttributeName": "u", "KeyType": "HASH"}],
      "ProvisionedThroughput": {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}}},
    "Target": {"Type": "AWS::ApplicationAutoScaling::ScalableTarget", "Properties": {"MaxCapacity": 50,
      "ScalableDimension": "dynamodb:table:ReadCapacityUnits", "ResourceId": {"Fn::Join": ["", ["table/", {"Ref": "Users0FEDCBA9"}]]}}}}})";
  for (const char* name : {"Orders", "Store/Orders", "StoreOrders", "App/Store/Orders/Resource"})
    EXPECT_EQ(outcome(synthesised, name), "StoreOrders1A2B3C4D(pk|) w20 r10 provisioned; global g(a|) r3") << name;
  EXPECT_EQ(outcome(synthesised, "Users"), "Users0FEDCBA9(u|) w5 r50 provisioned");
  EXPECT_THAT(read_schema(synthesised, "Orders").notes,
              ElementsAre(HasSubstr("g has no capacity"), HasSubstr("goes by its logical id")));
}

TEST(TemplateSchema, ReadsSimpleTablesLoopsAndTwinsUnderConditions) {
  const char* sam = R"(
Conditions: {Never: !Equals [a, b]}
Resources:
  Plain: {Type: AWS::Serverless::SimpleTable}
  Old: {Type: AWS::Serverless::SimpleTable, Condition: Never, Properties: {TableName: a-1}}
  Fn::ForEach::Tables:
    - Name
    - [a-1, b-2]
    - Table&{Name}:
        Type: AWS::Serverless::SimpleTable
        Properties: {TableName: !Ref Name, PrimaryKey: {Name: !Sub "${Name}_id", Type: Number}}
)";
  EXPECT_THAT(outcome(replaced(sam, "Number", "Int"), "b-2"), HasSubstr("should be String, Number or Binary"));
  EXPECT_EQ(outcome(sam, "Plain"), "Plain(id|)");
  EXPECT_EQ(outcome(sam, "a-1"), "a-1(a-1_id:N|)");
  EXPECT_EQ(outcome(sam, "Tableb2"), "b-2(b-2_id:N|)");
  EXPECT_THAT(read_schema(sam, "Old").notes, ElementsAre(HasSubstr("leaves this table out")));
}

TEST(TemplateSchema, ReadsACassandraTable) {
  const TableDefinition definition = read_schema(R"(
Resources:
  Space: {Type: AWS::Cassandra::Keyspace, Properties: {KeyspaceName: shop}}
  Address: {Type: AWS::Cassandra::Type, Properties: {KeyspaceName: !Ref Space, TypeName: address}}
  Orders:
    Type: AWS::Cassandra::Table
    Properties:
      KeyspaceName: !Ref Space
      TableName: orders
      PartitionKeyColumns: [{ColumnName: id, ColumnType: ASCII}]
      ClusteringKeyColumns: [{Column: {ColumnName: at, ColumnType: TIMESTAMP}, OrderBy: DESC}]
      RegularColumns: [{ColumnName: home, ColumnType: FROZEN<address>}]
      BillingMode: {Mode: PROVISIONED, ProvisionedThroughput: {ReadCapacityUnits: 5, WriteCapacityUnits: 6}}
      AutoScalingSpecifications: {ReadCapacityAutoScaling: {MaximumUnits: 50}}
      DefaultTimeToLive: 60
      ClientSideTimestampsEnabled: true
  Scaling:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      ResourceId: !Join [/, [keyspace, !Ref Space, table, !Select [1, !Split ["|", !Ref Orders]]]]
      ScalableDimension: cassandra:table:WriteCapacityUnits
      MaxCapacity: 60
)");
  EXPECT_EQ(summary(definition),
            "shop.orders id:ascii at:timestamp:desc home:frozen<address> (id|at) ttl timestamps w60 r50");
  EXPECT_THAT(definition.notes, ElementsAre(HasSubstr("minimum is not known"), HasSubstr("target was not read")));
}

constexpr const char* service = R"(
service: shop
provider:
  stage: ${opt:stage, 'test'}
params: {default: {key: pk}}
custom:
  units: {test: 3}
  name: ${self:service}-${sls:stage}-${env:PATH, "orders"}
  shared: &shared
    TableName: overridden
    KeySchema: [{AttributeName: "${param:key}", KeyType: HASH}]
resources:
  - ${file(missing.yml)}
  - Resources:
      Orders:
        Type: AWS::DynamoDB::Table
        Properties:
          TableName: ${self:custom.name}
          <<: *shared
          ProvisionedThroughput:
            WriteCapacityUnits: ${self:custom.units.${self:provider.stage}, 1}
            ReadCapacityUnits: ${self:custom.units.other, 1}
)";

TEST(ServerlessSchema, ResolvesVariablesWithoutOurEnvironment) {
  EXPECT_EQ(outcome(service), "shop-test-orders(pk|) w3 r1 provisioned");
  EXPECT_THAT(read_schema(service).notes,
              testing::IsSupersetOf({HasSubstr("${opt:stage} is taken to be its fallback, 'test'"),
                                     HasSubstr("'missing.yml' cannot be found")}));
  const std::vector<std::array<std::string, 3>> cases = {
      {"stage: ${opt:stage, 'test'}", "name: aws", "shop-dev-orders(pk|) w1 r1"},
      {"${param:key}", "${env:PATH}", "not known, because ${env:PATH} has no value in the file"},
      {"${self:custom.units.other, 1}", "${ssm:/units, 1}", "w3 provisioned; blind: Capacity was not checked"},
      {"${self:custom.name}", "!Sub ${self:service}-${AWS::Region}", "Orders(pk|)"},
      {"{key: pk}", "{key: '${param:key}'}", "past a limit: table 'Orders' in the schema: the template's references"}};
  for (const auto& [from, to, expected] : cases) EXPECT_THAT(outcome(replaced(service, from, to)), HasSubstr(expected));
}

TEST(ServerlessSchema, ReadsIncludedFiles) {
  const simulation::TemporaryFolder folder;
  std::ofstream(folder.path() + "/tables.yml") << "\xef\xbb\xbfResources:\n  T:\n    Type: AWS::DynamoDB::Table\n"
                                                  "    Properties:\n      TableName: ${self:service}\n"
                                                  "      KeySchema: ${file(./keys.json):keys.0}\n";
  std::ofstream(folder.path() + "/keys.json") << R"({"keys": [[{"AttributeName": "k", "KeyType": "HASH"}]]})";
  const std::string path = folder.path() + "/serverless.yml";
  EXPECT_EQ(outcome("service: s\nresources: ${file(tables.yml)}", "", path), "s(k|)");
  EXPECT_THAT(read_schema("service: s\nresources: ${file(${opt:part, 'tables'}.yml)}", "", path).notes,
              ElementsAre("${opt:part} is taken to be its fallback, 'tables'."));
  EXPECT_THAT(outcome("service: s\nresources: ${file(tables.js)}", "", path), HasSubstr("it is not YAML or JSON"));
}

TEST(ServerlessSchema, AppliesExtensionsButNotASecondDefinition) {
  const std::string extended = std::string(service) + R"(
      Scaling:
        Type: AWS::ApplicationAutoScaling::ScalableTarget
        Properties: {ResourceId: table/shop-test-orders, ScalableDimension: "dynamodb:table:ReadCapacityUnits", MaxCapacity: 900}
  - extensions: {Scaling: {Properties: {MaxCapacity: 8}}}
)";
  EXPECT_EQ(outcome(extended), "shop-test-orders(pk|) w3 r8 provisioned");
  for (const auto& [from, to] : {std::pair{"extensions", "Resources"}, {"{MaxCapacity: 8}", "'${ssm:more}'"}})
    EXPECT_THAT(outcome(replaced(extended, from, to)),
                HasSubstr("w3 provisioned; blind: Capacity was not checked: Scaling"));
}

TEST(TemplateSchema, ComparesTruthValuesAsCloudFormationDoes) {
  for (const auto& [one, other, is_equal] : {std::tuple{"True", "true", true},
                                             {"yes", "'true'", true},
                                             {"OFF", "False", true},
                                             {"'True'", "true", false},
                                             {"N", "false", false}}) {
    const std::string text = replaced(stack, "[!Ref Stage, prod]", fmt::format("[{}, {}]", one, other));
    EXPECT_EQ(outcome(text, "Orders").contains("w100"), is_equal) << one;
  }
}

TEST(TemplateSchema, UnrollsLoopsInPropertiesAndConditions) {
  const std::string looped = replaced(
      replaced(stack, "ReadCapacityUnits: 5", "'Fn::ForEach::Units': [Kind, [Read], {'${Kind}CapacityUnits': 5}]"),
      "IsProd: !Equals [!Ref Stage, prod]", "Fn::ForEach::Stages: [S, [Prod], {'Is${S}': !Equals [a, a]}]");
  EXPECT_EQ(outcome(looped, "Orders"), outcome(stack, "Orders"));
  EXPECT_THAT(outcome(replaced(looped, "[Read]", "!Ref Open"), "Orders"),
              HasSubstr("blind: Fn::ForEach::Units was not applied: the list of an Fn::ForEach is not known"));
  EXPECT_THAT(outcome(replaced(looped, "[Read]", "[Write]"), "Orders"), HasSubstr("it makes a member twice"));
  EXPECT_THAT(outcome(replaced(looped, "[Prod]", "!Ref Open"), "Orders"),
              HasSubstr("condition IsProd is left to a macro, or to a loop"));
}

TEST(TemplateSchema, ReadsAFileOfOneResource) {
  EXPECT_EQ(outcome("Type: AWS::Serverless::SimpleTable\nProperties: {TableName: lone}"), "lone(id|)");
}

}  // namespace
}  // namespace tailrace::keys
