#include <gmock/gmock.h>

#include "unit/advisor/schemas/summary.hpp"

namespace tailrace::keys {
namespace {

using testing::HasSubstr;

TEST(SchemaRefusal, SaysWhatTheFileIsAndWhatToGive) {
  using std::string_literals::operator""s;
  const std::vector<std::array<std::string, 3>> cases = {
      {"# tables\nresource \"aws_dynamodb_table\" \"t\" {\n}", "",
       "terraform plan -out=plan && terraform show -json plan"},
      {"locals {}", "main.tf", "terraform plan -out=plan"},
      {R"({"resource": {}})", "main.tf.json", "terraform plan -out=plan"},
      {"{\"@level\":\"info\"}\n{}", "", "the log of `terraform plan -json`"},
      {"PK\x03\x04\xff", "plan", "terraform show -json"},
      {R"({"terraform_version": "0.11.1", "modules": []})", "", "Terraform 0.11 or older"},
      {R"({"format_version": "1.0"})", "", "has no aws_dynamodb_table"},
      {"import * as cdk from 'aws-cdk-lib';", "", "cdk synth"},
      {"export default {}", "serverless.ts", "serverless package"},
      {"\xff\xfe{\0}\0"s, "", "the schema is UTF-16 text; save it as UTF-8"},
      {"{\0}\0"s, "", "not UTF-8"},
      {"// DateCreated\n{}", "model.json", "line 1 of the schema is not valid JSON"},
      {" \n", "", "the schema is empty"},
      {"{\n\"a\": 1,\n}", "", "line 3 of the schema is not valid JSON"},
      {"Resources:\n  a: [\n  b: }", "", "line 3 of the schema is not valid YAML"},
      {"a: &a [*a]", "t.yml", "an alias is inside its own anchor"},
      {",", "t.yml", "not valid YAML"},
      {R"({"Items": []})", "", "the schema defines no table"},
      {"Resources:\n  Q: {Type: AWS::SQS::Queue}", "", "the template has no DynamoDB or Keyspaces table"}};
  for (const auto& [text, path, complaint] : cases) EXPECT_THAT(outcome(text, "", path), HasSubstr(complaint)) << text;
}

TEST(SchemaRefusal, ACommentDoesNotMakeCqlIntoYaml) {
  EXPECT_EQ(outcome("---\n/*\nResources: none\n*/ CREATE TABLE t (k int PRIMARY KEY)"), "t k:int (k|)");
}

TEST(SchemaRefusal, StopsAtTheLimits) {
  std::string aliases = "a0: &a0 x\n";
  std::string variables =
      "Resources: {T: {Type: AWS::Serverless::SimpleTable, Properties: {TableName: '${self:v30}'}}}\nv0: ''\n";
  for (int i = 1; i <= 30; ++i) {
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    variables += fmt::format("v{0}: ${{self:v{1}}}${{self:v{1}}}\n", i, i - 1);
  }
  std::string long_keys = "a: &a " + std::string(1 << 20, 'x') + "\nb:\n";
  for (int i = 0; i < 17; ++i) long_keys += "- *a : 1\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {long_keys, "aliases stand for more than 16 MiB"},
      {aliases, "more than 1,000,000 values"},
      {variables, "too many steps"},
      {replaced(variables, "v0: ''", "v0: " + std::string(200, 'x')), "more than 64 KiB"},
      {"a: " + std::string(300, '[') + std::string(300, ']'), "more than 200 deep"},
      {std::string(5000, '[') + std::string(5000, ']'), "more than 200 deep"},
      {"a: " + std::string(4 << 20, 'x'), "larger than 4 MiB"}};
  for (const auto& [text, complaint] : cases)
    EXPECT_THAT(outcome(text, "", "t.yml"), testing::AllOf(HasSubstr("past a limit"), HasSubstr(complaint)));
}

}  // namespace
}  // namespace tailrace::keys
