#pragma once

#include <functional>

#include "admin/checkpoints/edits.hpp"
#include "admin/checkpoints/source.hpp"

namespace tailrace::checkpoints {

struct ResetRequest {
  inspection::StreamRef stream;
  Start target;
  /// Shard ids or lease keys. Empty means all.
  std::vector<std::string> shards{};
  /// Told how many shards have been searched.
  std::function<void(size_t)> on_progress{};
};

/// The edits after which reading resumes at the target. They cover the shards named, those ancestors that have records
/// from the target on, and whatever descends from either. It only reads.
Task<std::vector<Edit>> plan_reset(aws::Client& kinesis, const fleet::TableContents& table, ResetRequest request);

}  // namespace tailrace::checkpoints
