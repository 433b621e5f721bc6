#pragma once

#include <deque>
#include <future>
#include <map>

#include "tables/sinks/pipeline.hpp"

namespace tailrace::sinks {

/// The procedure behind `Sink::submit`.
///
/// A sink takes a record whose position is not beyond its row's for a replay, and does not write it. In a stream,
/// positions always rise. Records from elsewhere are checked here, or they could be dropped and reported as stored.
class Submissions {
 public:
  Submissions(Runtime& runtime, Pipeline& pipeline) : runtime_(runtime), pipeline_(pipeline) {}

  /// Returns once copies of the records are queued or refused. The promise gets the outcome.
  Task<> submit(ShardInfo shard, std::span<const Record> records, std::promise<void> promise);

 private:
  /// The group owns its copies, and each has a sequence number.
  std::shared_ptr<RecordGroup> copy_into_group(ShardInfo shard, std::span<const Record> records);
  std::string next_sequence_number();
  /// Moves `last` to the end of the group, unless a record is neither beyond it nor a repeat.
  Result<> admit(const RecordGroup& group, std::string& last);
  /// Counts the group in the balance, and turns a success into an error if nearly every record is being set aside.
  Result<> conclude(const RecordGroup& group, const Result<>& outcome);

  Runtime& runtime_;
  Pipeline& pipeline_;
  /// The highest `position_text` of each shard.
  std::map<std::string, std::string> last_positions_;
  /// Of the latest records' positions and data, oldest first.
  std::deque<size_t> fingerprints_;
  int64_t last_number_ = 0;
  consumer::FailureBalance balance_;
  size_t records_waiting_ = 0;
};

}  // namespace tailrace::sinks
