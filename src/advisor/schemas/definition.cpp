#include "advisor/schemas/definition.hpp"

#include <fmt/format.h>

#include "advisor/schemas/formats.hpp"
#include "advisor/schemas/language.hpp"
#include "advisor/schemas/syntax.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

/// Only JSON may be this large. The readers of CQL and YAML have lower limits.
constexpr size_t max_schema_file_bytes = 256 << 20;

Error schema_too_large() {
  return {Errc::limit_exceeded, "the schema is larger than 256 MiB", "for Terraform, plan only the table with -target"};
}

/// CloudFormation reads YAML 1.1, and the Serverless Framework 1.2.
schemas::Node parse_yaml_schema(std::string_view text) {
  const schemas::Node document = schemas::parse_yaml(text);
  return document["Resources"] ? schemas::parse_yaml(text, schemas::YamlVersion::v1_1) : document;
}

schemas::TableList list_tables(const schemas::Node& document, std::string_view path) {
  if (auto list = schemas::list_api_tables(document)) return std::move(*list);
  if (auto list = schemas::list_workbench_tables(document)) return std::move(*list);
  if (auto list = schemas::list_template_tables(document, path)) return std::move(*list);
  // `aws cloudformation get-template` gives a JSON template as an object, and a YAML one as text.
  if (const schemas::Node body = document["TemplateBody"]) {
    const schemas::Node inner = body.is_text() ? parse_yaml_schema(body.text()) : body;
    if (auto list = schemas::list_template_tables(inner, path)) return std::move(*list);
  }
  if (document["resource"] || document["module"])
    return {.cause_if_empty = "the schema is Terraform's source in JSON", .remedy_if_empty = schemas::terraform_remedy};
  if (document["app"] || document["artifacts"] || document["tree"])
    return {.cause_if_empty = "the schema is a file of the CDK, but no template",
            .remedy_if_empty = schemas::cdk_remedy};
  return {
      .cause_if_empty = "the schema defines no table: it has no KeySchema, schemaDefinition, Resources or DataModel",
      .remedy_if_empty =
          "give a CreateTable request, what `aws dynamodb describe-table` or `aws keyspaces get-table` prints, a "
          "CloudFormation template, a serverless.yml, Terraform's JSON, a NoSQL Workbench model or CQL"};
}

}  // namespace

TableDefinition read_schema(std::string_view text, std::string_view table, std::string_view path) {
  if (text.size() > max_schema_file_bytes) throw schema_too_large();
  text = without_byte_order_mark(text);
  const schemas::Language language = schemas::language_of(text, path);
  if (language == schemas::Language::cql) return {cql::parse_table(text, table)};
  if (language == schemas::Language::yaml) return read_chosen_table(list_tables(parse_yaml_schema(text), path), table);
  const JsonDocument document = schemas::parse_json(text);
  if (const auto list = schemas::list_terraform_tables(document.root())) return read_chosen_table(*list, table);
  return read_chosen_table(list_tables(schemas::to_node(document.root()), path), table);
}

TableDefinition read_schema_file(const std::string& path, std::string_view table) {
  const auto text = read_text_file(path, max_schema_file_bytes);
  if (text) return read_schema(*text, table, path);
  if (text.error() == std::errc::file_too_large) throw schema_too_large();
  throw Error(Errc::invalid_argument, fmt::format("cannot read '{}': {}", printable(path), text.error().message()));
}

}  // namespace tailrace::keys
