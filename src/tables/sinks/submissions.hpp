#pragma once

#include <deque>
#include <map>

#include "tables/sinks/pipeline.hpp"

namespace tailrace::sinks {

/// Records that own their bytes.
struct RecordCopies {
  explicit RecordCopies(std::span<const Record> originals);
  RecordCopies(const RecordCopies&) = delete;
  RecordCopies& operator=(const RecordCopies&) = delete;

  std::deque<std::string> text;
  std::vector<Record::Fields> fields;
  /// Made from `fields`, once those are complete.
  std::vector<Record> records;
};

/// The procedure behind `Sink::submit`.
///
/// A sink takes a record whose position is not beyond its row's for a replay, and does not write it. Kinesis sees to it
/// that positions rise. For records from elsewhere this does, or they would be dropped and reported as stored.
class Submissions {
 public:
  using Report = std::move_only_function<void(const Result<>&)>;

  Submissions(Runtime& runtime, Pipeline& pipeline) : runtime_(runtime), pipeline_(pipeline) {}

  /// Returns once the records are queued or refused. `report` is called once, with the outcome.
  Task<> submit(ShardInfo shard, std::shared_ptr<RecordCopies> copies, Report report);

 private:
  /// Gives a sequence number to each record that lacks one.
  void number(RecordCopies& copies);
  /// Moves `last` to the end of the group, unless a record is neither beyond it nor a repeat.
  Result<> admit(const RecordGroup& group, std::string& last);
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
