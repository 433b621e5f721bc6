// The JSON that credentials and tokens come in.
#pragma once

#include <map>
#include <string>

#include "aws/access.hpp"
#include "base/json.hpp"

namespace tailrace::aws {

// These throw `Errc::corrupt_data` with a cause that continues a sentence, as in "... has no AccessKeyId". They never
// quote the document.

JsonDocument parse_object(std::string_view text);
/// Empty if there is none.
std::string optional_text(Json object, std::string_view name);
std::string required_text(Json object, std::string_view name);
WallTime required_time(Json object, std::string_view name);
/// Reads `AccessKeyId` and `SecretAccessKey`, and if they are there, the token, `Expiration` and `AccountId`.
Credentials keys_in_object(Json object, std::string_view token_name);
/// The time that is `expiresIn` seconds from now.
WallTime expiry_in(Json object);

/// To the second, as the AWS CLI writes it.
std::string cache_time(WallTime time);

/// The object with these members added or replaced. The values are JSON.
std::string with_members(Json object, const std::map<std::string_view, std::string>& members);
std::string json_text(std::string_view text);

}  // namespace tailrace::aws
