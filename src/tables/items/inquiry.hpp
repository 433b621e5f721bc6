// The collector's questions to AWS.
#pragma once

#include "aws/client.hpp"
#include "base/json.hpp"

namespace tailrace::items {

/// A request's members, all of them text. One that is empty is left out.
using Members = std::vector<std::pair<std::string_view, std::string>>;

/// `resource` is for messages.
Task<JsonDocument> ask(aws::Client& client, std::string_view operation, std::string resource, Members members);

/// Nothing if the service gives the error `absent`, and gives it again after a wait.
Task<std::optional<JsonDocument>> ask_if_present(aws::Client& client, std::string_view operation, std::string resource,
                                                 Members members,
                                                 std::string_view absent = "ResourceNotFoundException");

}  // namespace tailrace::items
