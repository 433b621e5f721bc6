#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/runtime/semaphore.hpp"

namespace tailrace::kinesis {

/// Notices a stream that has been deleted and made again under its name. No checkpoint of the old stream means
/// anything in the new one, and a reader that went on from there could pass over records.
class StreamIdentity {
 public:
  enum class Answer {
    same_stream,
    /// Kinesis refused the question, as it does when a whole fleet asks at once. The reader reads on, and asks again.
    refused,
  };

  explicit StreamIdentity(Stream& stream) : stream_(stream), asking_(stream.client().runtime()) {}

  /// Takes what Kinesis has just said. Until then, as for a stream that is known only from its leases, any stream of
  /// the name passes.
  void expect(WallTime created);
  /// Throws `Errc::conflict` if it has been found replaced.
  void throw_if_replaced() const;
  /// For a reader that has been out of touch. Asks Kinesis, unless another reader has only just done so.
  /// Throws if the stream has been replaced, or Kinesis cannot be reached.
  Task<Answer> confirm();

 private:
  Stream& stream_;
  std::optional<WallTime> created_;
  /// The creation time that Kinesis last gave, and until when that answer is shared.
  Result<WallTime> answer_;
  Instant answer_lasts_until_ = Instant::min();
  Semaphore asking_;
};

}  // namespace tailrace::kinesis
