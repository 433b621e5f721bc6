// Asks the services for a table's definition. Both functions only read, and throw `Errc::not_found` without the table.
#pragma once

#include "advisor/schemas/definition.hpp"
#include "aws/cql/session.hpp"
#include "aws/dynamodb/table.hpp"

namespace tailrace::keys {

Task<TableDefinition> describe_dynamodb(dynamodb::Table& table);

/// The server may be Keyspaces or Apache Cassandra.
Task<TableDefinition> describe_keyspaces(cql::Session& session, std::string keyspace, std::string name);

}  // namespace tailrace::keys
