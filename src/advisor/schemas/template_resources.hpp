// Where each of CloudFormation's table resources has its parts. The functions take the resource's properties.
#pragma once

#include "advisor/schemas/dynamodb_draft.hpp"
#include "advisor/schemas/keyspaces_draft.hpp"

namespace tailrace::keys::schemas {

/// AWS::DynamoDB::GlobalTable, which is also what the CDK makes of a TableV2. Its reads are limited for each replica,
/// and the lowest limit is taken.
DynamoDbDraft draft_global_table(const Value& properties);

/// AWS::Serverless::SimpleTable.
DynamoDbDraft draft_simple_table(const Value& properties);

/// AWS::Cassandra::Table.
KeyspacesDraft draft_cassandra_table(const Value& properties);

}  // namespace tailrace::keys::schemas
