// AWS Backup, whose backups of a table DynamoDB does not list.
#pragma once

#include "aws/access.hpp"
#include "aws/service.hpp"

namespace tailrace::aws {

inline constexpr Service backup{"AWS Backup", "BACKUP", "backup", "backup"};

/// False for a local server, whose tables AWS Backup cannot know. It is then asked only at an endpoint of its own.
bool dynamodb_is_at_aws(const Access& access);

}  // namespace tailrace::aws
