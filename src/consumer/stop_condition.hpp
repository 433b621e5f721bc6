#pragma once

#include <algorithm>

#include "base/runtime/signal.hpp"
#include "base/settings/settings.hpp"

namespace tailrace::consumer {

/// Decides when a worker's run is over: on request, or once its shards together have delivered `stopAfterRecords`.
class StopCondition {
 public:
  /// `has_last_record` says that only so many records are wanted, as of a file or until a time.
  StopCondition(Runtime& runtime, const Settings& settings, bool has_last_record)
      : quota_(static_cast<uint64_t>(settings.stop_after_records)),
        has_set_end_(quota_ > 0 || settings.stop_when_caught_up || has_last_record),
        changed_(runtime) {}

  /// No further batch is delivered.
  bool stopping() const { return stopping_; }
  /// Whether the run is meant to end by itself.
  bool has_set_end() const { return has_set_end_; }

  void request_stop() {
    stopping_ = true;
    changed_.notify();
  }
  Task<> until_stopped() {
    co_await changed_.until([this] { return stopping_ || (quota_ > 0 && delivered_ >= quota_); });
    stopping_ = true;
  }

  /// How many of these records a shard may give to its handler. Each claim is then either given back or delivered.
  size_t claim(size_t records) {
    if (quota_ > 0) records = std::min(records, quota_ - claimed_);
    claimed_ += records;
    return records;
  }
  void give_back(size_t records) { claimed_ -= records; }
  void count_delivered(size_t records) {
    delivered_ += records;
    if (delivered_ == quota_) changed_.notify();
  }

 private:
  uint64_t quota_;
  bool has_set_end_;
  bool stopping_ = false;
  uint64_t claimed_ = 0;
  uint64_t delivered_ = 0;
  Signal changed_;
};

}  // namespace tailrace::consumer
