#pragma once

#include <deque>

#include "base/time.hpp"

namespace tailrace::producer {

/// Keeps the writes to one shard, or to a stream as a whole, under the limit.
///
/// A token bucket sets the pace, at 95% of the limit. AWS does not say how it counts a second, so a sliding window also
/// keeps the bucket's bursts from putting more than the limit into any one. Other producers can be seen only through
/// throttling: that cuts our share by a fifth, and time raises it again, so that those who share a shard converge.
class Pacer {
 public:
  /// The pacers that have no room all look again at multiples of this, so that their records share calls.
  static constexpr Duration tick = 25ms;

  Pacer(Instant now, size_t shards);
  void set_shards(size_t shards) { shards_ = static_cast<double>(shards); }

  /// Whether one more entry may go, of any size. If not, it rests until a tick.
  bool admits(Instant now);
  void spend(Instant now, size_t bytes);
  /// For an entry that Kinesis has not stored.
  void refund(size_t bytes);

  void note_stored() { pause_ = tick; }
  /// For an entry that was refused. The entries that were sent before the last refusal came back count only once.
  void note_failure(Instant now, Instant sent_at);
  void note_throttled(Instant now, Instant sent_at);

  Instant rests_until() const { return rests_until_; }
  /// Whether the write limit is what has held entries back over the last second, and not a slow link or server.
  bool is_at_limit(Instant now) const;
  double share(Instant now) const;

 private:
  struct Amount {
    double entries = 0;
    double bytes = 0;
  };
  struct Use {
    Instant time;
    Amount amount;
  };

  Amount limit() const;
  void advance(Instant now);
  void rest(Instant now, Duration at_least);

  double shards_;
  /// What may still be sent. A large entry leaves a debt.
  Amount balance_;
  Instant updated_at_;
  std::deque<Use> window_;
  Amount in_window_;

  double share_after_cut_ = 1;
  Instant cut_at_;
  Instant failed_at_ = Instant::min();
  Duration pause_ = tick;
  Instant rests_until_ = Instant::min();
  Instant limited_at_ = Instant::min();
};

}  // namespace tailrace::producer
