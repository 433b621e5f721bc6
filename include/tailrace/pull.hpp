// Taking batches on a thread of your own, in place of a handler. It begins with `Consumer::pull`.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tailrace/batch.hpp"

namespace tailrace {

namespace detail {
struct Offer;
}

/// A batch that is yours until you acknowledge, defer, fail or destroy it. Until then its shard hands out no other.
/// Only the first of those counts, none of them blocks, and any thread may do them.
///
/// Nothing is acknowledged for you. A batch that is just destroyed, as by an exception or a `break`, is never
/// checkpointed or skipped: it is handed out again after a pause, or goes to the shard's next holder.
class PulledBatch : public Batch {
 public:
  /// If a shard is about to go while you have deferred batches of it, or have not checkpointed it in explicit mode, you
  /// get an empty batch that says why. Finish those batches, use its `checkpointer` if need be, and acknowledge it.
  /// The two mean what the methods of Processor do.
  enum class Ending { none, shard_ended, shutdown_requested };

  PulledBatch(PulledBatch&& other) noexcept = default;
  PulledBatch& operator=(PulledBatch other) noexcept;
  ~PulledBatch();

  Ending ending() const { return ending_; }

  /// As when a handler returns: the checkpoint may pass these records. It does nothing if the shard has been lost.
  void acknowledge();
  /// Lets the shard hand out its next batch, and leaves this one to the Ack.
  Ack defer();
  /// As when a handler throws: it counts towards `maxHandlerAttempts`, after which `onHandlerFailure` applies.
  void fail(std::string reason);

 private:
  friend class BatchReader;
  explicit PulledBatch(std::shared_ptr<detail::Offer> offer);

  std::shared_ptr<detail::Offer> offer_;
  Ending ending_;
};

/// The batches of one run, from all of its shards in turn. Leases are renewed however seldom you ask. Several threads
/// may call it at once, but not a log callback.
///
///     tailrace::BatchReader batches = consumer.pull();
///     while (std::optional<tailrace::PulledBatch> batch = batches.next()) {
///       for (const tailrace::Record& record : *batch) charge(record.data());
///       batch->acknowledge();
///     }
class BatchReader {
 public:
  BatchReader(BatchReader&&) noexcept;
  BatchReader& operator=(BatchReader&&) noexcept;
  /// Does what `close` does, but logs a failure that nobody has been told of, and does not throw it.
  ~BatchReader();

  /// Waits for a batch whose shard this worker still holds. After a stop it hands out only endings. Once the run is
  /// over it throws what `Consumer::wait` does, or else returns nothing.
  std::optional<PulledBatch> next();
  /// Also returns nothing after the timeout, which may be zero. `ended` tells the two apart.
  std::optional<PulledBatch> next(std::chrono::milliseconds timeout);
  /// Whether `next` or `close` has found the run over. So a loop on this cannot miss a failure.
  bool ended() const;

  /// For an event loop that must not wait in `next`. `wake` is called whenever a batch may have become ready, and once
  /// now. It runs on the thread that keeps the leases, so it must only wake your loop, as by a write to an eventfd.
  /// The end of the run is not announced: call `next` a few times a second in any case.
  void on_ready(std::function<void()> wake);

  /// For when you will take nothing more: stops the run, and returns or throws as `Consumer::wait` does. What is
  /// acknowledged is checkpointed, and deferred batches are waited for. Batches that you still hold will come again.
  void close();

 private:
  friend class Consumer;
  struct State;
  explicit BatchReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tailrace
