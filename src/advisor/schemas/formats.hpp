// The kinds of JSON and YAML document that define tables. Each function returns nothing for a document of another kind.
#pragma once

#include "advisor/schemas/choice.hpp"
#include "advisor/schemas/node.hpp"
#include "base/json.hpp"

namespace tailrace::keys::schemas {

/// A request to create a DynamoDB or a Keyspaces table, a reply that describes one, or a list of either.
std::optional<TableList> list_api_tables(const Node& document);

/// A NoSQL Workbench model.
std::optional<TableList> list_workbench_tables(const Node& document);

/// A CloudFormation, SAM or CDK template, or a serverless.yml. The files that it includes are found from `path`.
std::optional<TableList> list_template_tables(const Node& document, std::string_view path);

/// Terraform's plan or state. These can be very large, so only the resources that matter become nodes.
/// The document must outlive the result.
std::optional<TableList> list_terraform_tables(const Json& document);

}  // namespace tailrace::keys::schemas
