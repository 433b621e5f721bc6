// Reading DynamoDB's replies.
#pragma once

#include "aws/dynamodb/table.hpp"

namespace tailrace::dynamodb {

/// Throws `Errc::corrupt_data` if the member is absent. A proxy can answer `{}`, and that must not pass for an empty
/// table, or for one without backups.
Json required_member(Json object, std::string_view name);

/// From seconds since the epoch, which is how AWS's JSON gives a time.
WallTime read_time(Json seconds);

/// Where else a table's items are, and since when the table has been.
struct TableHistory {
  WallTime created{};
  /// Also once it has been disabled, since it can then still be read.
  bool has_stream = false;
  bool global = false;
  /// The name or ARN of each replica, by region. A global table of version 2017.11.29 lists none.
  std::map<std::string, std::string, std::less<>> replicas{};
};

/// Both take the `Table` of a DescribeTable reply.
TableDescription read_description(Json table);
TableHistory read_history(Json table);

}  // namespace tailrace::dynamodb
