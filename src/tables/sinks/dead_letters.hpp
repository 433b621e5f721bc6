#pragma once

#include "aws/s3/bucket.hpp"
#include "base/logger.hpp"
#include "base/runtime/semaphore.hpp"
#include "tables/sinks/dead_letter_file.hpp"
#include "tables/sinks/destination.hpp"

namespace tailrace::sinks {

/// Says which record `table` cannot take, and why.
std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure);

/// Where records go that a table can never take.
class DeadLetters {
 public:
  /// `place` is a file, a pipe, `s3://BUCKET/PREFIX` or empty. `access` is called only for a bucket.
  DeadLetters(Runtime& runtime, std::string place, const std::function<aws::Access()>& access, Logger log);

  bool has_place() const { return !place_.empty(); }
  /// Throws unless the place can be written, and leaves nothing in it. It must have returned before `take`.
  Task<> check();
  /// Returns once the record is kept durably. Without a place it throws, which stops the record's shard. Either
  /// way it notes what happened in the group.
  Task<> take(RecordGroup& group, const Record& record, std::string table, Error failure);
  uint64_t taken() const { return taken_; }

 private:
  Task<> check_bucket();
  Task<> check_file();

  Runtime& runtime_;
  std::string place_;
  Logger log_;
  std::unique_ptr<aws::Client> s3_;
  std::optional<s3::Bucket> bucket_;
  std::string prefix_;
  std::shared_ptr<DeadLetterFile> file_;
  /// A write to a full pipe blocks its thread. One call at a time leaves the pool's others free to refresh credentials.
  Semaphore file_permit_;
  bool checked_ = false;
  uint64_t taken_ = 0;
};

}  // namespace tailrace::sinks
