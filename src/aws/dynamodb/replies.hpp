// Reading DynamoDB's replies.
#pragma once

#include "aws/dynamodb/table.hpp"

namespace tailrace::dynamodb {

/// Throws `Errc::corrupt_data` if the member is absent. A proxy can answer `{}`, and that must not pass for an empty
/// table, or for one without backups.
Json required_member(Json object, std::string_view name);

/// From seconds since the epoch, which is how AWS's JSON gives a time.
WallTime read_time(Json seconds);

/// Takes the `Table` of a DescribeTable reply.
TableDescription read_description(Json table);

}  // namespace tailrace::dynamodb
