// The private side of the pull interface. Each shard's handler puts its batch in a queue, and waits on the control
// thread for the caller's answer. To the rest of the worker that looks like a handler that takes as long.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "consumer/delivery/handler_provider.hpp"
#include "tailrace/pull.hpp"

namespace tailrace::detail {

/// One handing out of one batch.
struct Offer : std::enable_shared_from_this<Offer> {
  enum class Answer {
    /// Acknowledged or deferred.
    finished,
    failed,
    /// The caller destroyed it.
    dropped,
    /// The caller never got it, or has closed its reader.
    withdrawn,
  };

  Offer(Batch offered, PulledBatch::Ending why) : batch(std::move(offered)), ending(why) {}

  /// For any thread. Only the first answer counts.
  void reply(Answer given, std::string reason = {});

  Batch batch;
  PulledBatch::Ending ending;

  /// These are for the control thread only. The signal is null once the handler has stopped waiting.
  std::optional<Answer> answer;
  std::string failure;
  Signal* answered = nullptr;
  /// Guarded by the queue's mutex.
  bool is_taken = false;
};

}  // namespace tailrace::detail

namespace tailrace::consumer {

/// The offers of one run, first come, first served. Any thread may call it.
class BatchQueue final : public detail::HandlerProvider {
 public:
  using Place = std::list<std::shared_ptr<detail::Offer>>::iterator;

  void adjust(WorkerConfig& config) const override { drop_unused_handler_threads(config); }
  std::unique_ptr<RunHandlers> open(const RunContext& context) override;

  Place add(std::shared_ptr<detail::Offer> offer);
  /// Answers the offer as withdrawn, unless a caller has taken it.
  void withdraw(Place place);
  /// Each offer that was added is removed once.
  void remove(Place place);

  /// `wake` is called with the queue locked: now, and after each `add`.
  void on_added(std::function<void()> wake);
  /// Returns null at the deadline.
  std::shared_ptr<detail::Offer> take(Instant deadline);
  /// Withdraws every offer, those that callers hold and those still to come.
  void close();

 private:
  void mark_taken(Place place);

  std::mutex mutex_;
  std::condition_variable added_;
  std::function<void()> wake_;
  std::list<std::shared_ptr<detail::Offer>> waiting_;
  std::list<std::shared_ptr<detail::Offer>> taken_;
  bool is_closed_ = false;
};

}  // namespace tailrace::consumer
