#pragma once

#include "base/logger.hpp"
#include "source/dead_letters/place.hpp"
#include "tables/sinks/destination.hpp"

namespace tailrace::sinks {

/// Says which record `table` cannot take, and why.
std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure);

/// Where records go that a table can never take.
class DeadLetters {
 public:
  /// `place` is a file, a pipe, `s3://BUCKET/PREFIX` or empty. `access` is called only for a bucket.
  DeadLetters(Runtime& runtime, std::string place, const std::function<aws::Access()>& access, Logger log)
      : place_(runtime, std::move(place), access, log), log_(std::move(log)) {}

  bool has_place() const { return place_.exists(); }
  /// Throws unless the place can be written, and leaves nothing in it. It must have returned before `take`.
  Task<> check() { return place_.check(); }
  /// Returns once the record is kept durably. Without a place it throws, which stops the record's shard. Either
  /// way it notes what happened in the group.
  Task<> take(RecordGroup& group, const Record& record, std::string table, Error failure);
  uint64_t taken() const { return taken_; }

 private:
  source::DeadLetterPlace place_;
  Logger log_;
  uint64_t taken_ = 0;
};

}  // namespace tailrace::sinks
