#pragma once

#include "aws/client.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::aws {

/// Appends a client's requests as a snapshot shows them.
inline void add_request_counts(std::vector<RequestCounts>& counts, std::string_view service, const Usage& usage) {
  for (const auto& [operation, tally] : usage.requests)
    counts.emplace_back(std::string(service), operation, tally.sent, tally.throttled, tally.failed);
}

}  // namespace tailrace::aws
