// A DynamoDB table as JSON that people read and `aws dynamodb create-table --cli-input-json` takes.
#pragma once

#include <string>

#include "advisor/schemas/definition.hpp"

namespace tailrace::keys {

std::string create_table_json(const DynamoDbDefinition& definition);

/// Only the member `KeySchema`.
std::string key_schema_json(const KeyDefinition& key);

}  // namespace tailrace::keys
