#pragma once

#include "base/time.hpp"
#include "tailrace/position.hpp"

namespace tailrace::consumer {

/// Counts how often in a row a shard's handler has been replaced, as a child process is when it fails. A new checkpoint
/// ends the row, and so does a long time without a failure.
class RestartCounter {
 public:
  int64_t in_a_row(Instant now, const Position& checkpoint) const {
    constexpr Duration healthy_run = 10min;
    return checkpoint == checkpoint_ && now < last_at_ + healthy_run ? count_ : 0;
  }

  /// `began` is when the call that failed was made, since one can take long to time out.
  void note(Instant began, Instant now, const Position& checkpoint, bool at_records) {
    count_ = in_a_row(began, checkpoint) + 1;
    checkpoint_ = checkpoint;
    last_at_ = now;
    at_records_ = at_records;
  }

  void reset() { count_ = 0; }
  /// Whether the last failure was at a batch of records.
  bool at_records() const { return at_records_; }

 private:
  int64_t count_ = 0;
  Position checkpoint_;
  Instant last_at_{};
  bool at_records_ = false;
};

}  // namespace tailrace::consumer
