#pragma once

#include "admin/status/streams.hpp"
#include "source/kinesis/shard.hpp"

namespace tailrace::checkpoints {

/// A stream as Kinesis has it now.
struct Source {
  kinesis::Stream stream;
  kinesis::StreamSummary summary;
  /// With lease keys for ids, and parents before their children.
  std::vector<kinesis::Shard> shards;

  const kinesis::Shard* find(std::string_view key) const;
  /// It has no record from before this.
  WallTime horizon() const;
};

/// Throws `Errc::conflict` if the table is stamped for an earlier stream of that name.
Task<Source> open_source(aws::Client& kinesis, inspection::StreamRef stream, const fleet::TableContents& table);

/// How some leases agree with a stream. One whose shard has expired cannot tell.
struct Fit {
  /// Keys of leases with another hash range than their shard, or a checkpoint that is not of that shard.
  std::vector<std::string> wrong_ranges{};
  std::vector<std::string> wrong_checkpoints{};
  size_t right_checkpoints = 0;
};

Task<Fit> check_fit(Source& source, std::span<const fleet::Lease> leases);

/// Throws `Errc::corrupt_data` if one of the stream's leases cannot be read, and so could not be saved.
void require_readable_leases(const fleet::TableContents& table, const inspection::StreamRef& stream);

}  // namespace tailrace::checkpoints
