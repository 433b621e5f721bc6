#pragma once

#include "admin/status/streams.hpp"

namespace tailrace::admin {

/// An export or a backup. docs/operations.md describes the stored form.
struct CheckpointFile {
  /// A single stream's name or ARN, if it is known.
  std::string stream{};
  /// In order of key, and without owners or counters.
  std::vector<fleet::Lease> leases{};
};

/// The text of a file with the leases of these streams, one a line.
std::string export_checkpoints(const fleet::TableContents& table, std::span<const StreamRef> streams,
                               std::string_view application, WallTime now);

/// There is at least one lease. Throws `Errc::invalid_argument`, with a message that names the file as `name` does.
CheckpointFile read_checkpoints(std::string_view text, std::string_view name);

}  // namespace tailrace::admin
