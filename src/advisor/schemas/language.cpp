#include "advisor/schemas/language.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys::schemas {
namespace {

using Words = std::initializer_list<std::string_view>;

bool has_line_beginning(std::string_view text, Words beginnings) {
  while (!text.empty()) {
    const std::string_view line = trim(take_line(text));
    if (std::ranges::any_of(beginnings, [&](std::string_view each) { return line.starts_with(each); })) return true;
  }
  return false;
}

/// The first line that is not blank, a YAML comment or the start of a YAML document.
std::string_view first_content_line(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trim(take_line(text));
    if (!line.empty() && !line.starts_with('#') && !line.starts_with("%YAML") && !line.starts_with("---")) return line;
  }
  return {};
}

/// A comment in a CQL script can have a line such as `Table: orders`, but the script does not begin with one.
bool looks_like_yaml(std::string_view text) {
  std::string_view line = first_content_line(text);
  if (line.starts_with("- ")) line.remove_prefix(2);
  if (!line.substr(0, line.find(' ')).ends_with(':')) return false;
  return has_line_beginning(text, {"Resources:", "\"Resources\":", "resources:", "service:", "KeySchema:", "TableName:",
                                   "schemaDefinition:", "Properties:", "DataModel:"});
}

void check_encoding(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Error(Errc::invalid_argument, "the schema is UTF-16 text",
                "save it as UTF-8; in Windows PowerShell, use `| Out-File -Encoding utf8` in place of `>`");
  }
  if (text.starts_with("PK\x03\x04")) {
    throw Error(Errc::invalid_argument, "the schema is a zip archive, as Terraform's saved plans are",
                "give what `terraform show -json PLAN` prints");
  }
  if (!is_utf8(text) || text.substr(0, 2).contains('\0'))
    throw Error(Errc::invalid_argument, "the schema is not UTF-8 text", "save it as UTF-8");
}

}  // namespace

Language language_of(std::string_view text, std::string_view path) {
  check_encoding(text);
  const std::string extension = to_lower(std::filesystem::path(path).extension().string());
  const auto is_named = [&](Words extensions) { return std::ranges::contains(extensions, extension); };
  text = trim(text);
  if (text.empty()) throw Error(Errc::invalid_argument, "the schema is empty", "check the command that wrote it");
  if (text.starts_with(R"({"@level")"))
    throw Error(Errc::invalid_argument, "the schema is the log of `terraform plan -json`", terraform_remedy);
  // A script may begin with a placeholder such as `{{header}}`.
  if ((text.starts_with('{') && !text.starts_with("{{")) || text.starts_with('[')) return Language::json;
  if (is_named({".cql"})) return Language::cql;
  if (is_named({".yml", ".yaml"}) || looks_like_yaml(text)) return Language::yaml;
  if (is_named({".tf", ".tofu", ".hcl"}) || has_line_beginning(text, {"resource \"", "resource aws_", "module \"",
                                                                      "provider \"", "variable \"", "terraform {"})) {
    throw Error(Errc::invalid_argument, "the schema is Terraform's source, whose values only Terraform can work out",
                terraform_remedy);
  }
  const bool is_code = is_named({".ts", ".js", ".mjs", ".py", ".java", ".cs", ".go"});
  if (is_code || has_line_beginning(text, {"import ", "from ", "using ", "const "})) {
    for (const std::string_view library : {"aws-cdk", "aws_cdk", "awscdk", "Amazon.CDK"}) {
      if (text.contains(library)) throw Error(Errc::invalid_argument, "the schema is a CDK app's source", cdk_remedy);
    }
  }
  if (is_code) {
    throw Error(Errc::invalid_argument, "the schema is a program, which the advisor does not run",
                "give the template that `cdk synth` or `serverless package` writes, or the table's description");
  }
  return is_named({".json"}) && !to_lower(text).contains("create table") ? Language::json : Language::cql;
}

}  // namespace tailrace::keys::schemas
