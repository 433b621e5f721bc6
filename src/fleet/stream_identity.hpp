#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/runtime/signal.hpp"

namespace tailrace::fleet {

/// Notices a stream that has been deleted and made again under its name. No checkpoint of the old stream means
/// anything in the new one, and a reader that went on from there could pass over records.
class StreamIdentity {
 public:
  explicit StreamIdentity(kinesis::Stream& stream) : stream_(stream), answered_(stream.client().runtime()) {}

  /// Takes what Kinesis has just said. Until then, as for a stream that is known only from its leases, any stream of
  /// the name passes.
  void expect(WallTime created);
  /// Throws `Errc::conflict` if it has been found replaced.
  void throw_if_replaced() const;
  /// For a reader that has been out of touch. Asks Kinesis, unless another reader has only just done so.
  ///
  /// Returns whether the doubt is settled. It is not if Kinesis refuses the question, which it does when a whole fleet
  /// asks at once; the reader then reads on and calls again. Throws if Kinesis cannot be reached.
  Task<bool> confirm();

 private:
  Task<> ask();

  kinesis::Stream& stream_;
  std::optional<WallTime> created_;
  /// The creation time that Kinesis last gave, and until when that answer is shared.
  std::optional<Result<WallTime>> answer_;
  Instant answer_lasts_until_ = Instant::min();
  bool asking_ = false;
  Signal answered_;
};

}  // namespace tailrace::fleet
