// What becomes of names and limits that a template does not decide.
#include <gmock/gmock.h>

#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// A table with `properties`, and auto scaling for the table called `scaled`.
std::string scaled_table(std::string_view properties, std::string_view scaled = "other") {
  return fmt::format(R"(
custom: {{late: "${{ssm:all}}", coded: "${{file(names.js)}}"}}
provider: {{stage: "${{opt:stage}}"}}
Parameters: {{Open: {{Type: String}}}}
Resources:
  T:
    Type: AWS::DynamoDB::Table
    Properties:
      KeySchema: [{{AttributeName: k, KeyType: HASH}}]
      {}
  Scaling:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties: {{ResourceId: !Join [/, [table, {}]], ScalableDimension: "dynamodb:table:WriteCapacityUnits", MaxCapacity: 90}}
)",
                     properties, scaled);
}

TEST(UnknownValue, IsEqualOnlyToItself) {
  const std::vector<std::string> names = {"!GetAtt [Maker, A]",
                                          "!GetAtt [Maker, B]",
                                          "!Ref Open",
                                          "!ImportValue {Ref: Open}",
                                          "!ImportValue [a]",
                                          "!Select [0, !Split [',', !Ref Open]]",
                                          "!Join [!Ref Open, [a, b]]",
                                          "!If [Unsure, a, b]",
                                          "!If [Unsure, b, a]",
                                          "'{{resolve:ssm:a}}'",
                                          "'{{resolve:ssm:b}}'",
                                          "'${self:custom.late.a}'",
                                          "'${self:custom.late.b}'",
                                          "'${self:custom.coded.a}'",
                                          "'${param:a}'",
                                          "'${param:b}'"};
  for (const std::string& name : names) {
    for (const std::string& scaled : names) {
      EXPECT_EQ(outcome(scaled_table("TableName: " + name, scaled)),
                name == scaled ? "T_table(k|) w90 provisioned" : "T_table(k|)")
          << name << " and " << scaled;
    }
  }
  EXPECT_THAT(outcome(scaled_table("TableName: !GetAtt [Maker, A]", "!Sub '${Maker.A}'")), HasSubstr("w90"));
  EXPECT_THAT(read_schema(scaled_table("TableName: !Ref Open")).notes, Contains(HasSubstr("target was left out")));
}

TEST(UnknownValue, ABlindSpotGivesItsCause) {
  for (const char* properties :
       {"BillingMode: !Ref Open", "ProvisionedThroughput: {WriteCapacityUnits: !Select [1, !Split [',', !Ref Open]]}",
        "ProvisionedThroughput: {WriteCapacityUnits: {'Fn::Length': !Split [',', !Ref Open]}}"}) {
    EXPECT_THAT(read_schema(scaled_table(properties)).blind_spots,
                testing::ElementsAre(HasSubstr("is not known, because parameter Open has no default")));
  }
}

TEST(UnknownValue, AnIndexGetsAValidNameOfItsOwn) {
  std::string indexes = "GlobalSecondaryIndexes:";
  for (const char* name : {"!Ref Open", "by-a_b", "by-a_b", "'<name>'"})
    indexes += fmt::format("\n        - {{IndexName: {}, KeySchema: [{{AttributeName: 'a#b', KeyType: HASH}}]}}", name);
  const TableDefinition definition = read_schema(scaled_table(indexes));
  EXPECT_EQ(summary(definition),
            "T_table(k|); global by-a_b-3(a#b|); global by-a_b(a#b|); global by-a_b-4(a#b|); global by-a_b-5(a#b|)");
  EXPECT_THAT(definition.notes, Contains(HasSubstr("An index is called")).Times(3));
}

}  // namespace
}  // namespace tailrace::keys
