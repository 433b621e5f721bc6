#pragma once

#include <deque>

#include "cli/output.hpp"
#include "consumer/delivery/shard_handler.hpp"

namespace tailrace::cli {

enum class OutputFormat { raw, json };

struct PrintOptions {
  OutputFormat format = OutputFormat::raw;
  bool checkpoints = false;
  /// Whether a handler may return while its batch is still in the pipe.
  bool read_ahead = true;
};

/// Stdout, as all the shards share it. The runtime must have one handler thread, which is what keeps their lines apart.
class Printer {
 public:
  /// `on_failure` is given the error of a failed write, and must stop the worker.
  Printer(Runtime& runtime, PrintOptions options, std::function<void(std::error_code)> on_failure);

  /// Prints no further record. It goes with a request to stop the worker, which a slow reader then cannot hold up for
  /// the rest of a batch. Once the reader has taken nothing for `patience`, it is no longer waited for.
  void stop(Duration patience);

 private:
  friend class PrintHandler;

  /// Has the handler thread call `Output::advance`, unless it is about to.
  void advance_soon();
  bool has_lost_patience();

  Runtime& runtime_;
  PrintOptions options_;
  std::function<void(std::error_code)> on_failure_;
  std::shared_ptr<Output> output_;
  std::shared_ptr<std::atomic<bool>> stopped_ = std::make_shared<std::atomic<bool>>(false);
  std::optional<CancelHandle> advancing_;
  /// Since the stop: how far the reader has got, and when it was seen to get there.
  uint64_t taken_ = 0;
  Instant taken_at_{};
  Duration patience_{};
};

/// Prints one shard's records, a line each, and acknowledges them once the Output calls them done.
class PrintHandler final : public consumer::ShardHandler {
 public:
  PrintHandler(Printer& printer, consumer::Progress& progress);
  ~PrintHandler() override { *abandoned_ = true; }

  Task<> process(Batch batch) override;

 private:
  /// The offset at which each record's line ends, as far as the handler thread has got.
  struct Lines {
    std::vector<uint64_t> ends;
    std::atomic<size_t> count = 0;
  };

  struct Unacknowledged {
    Batch batch;
    Ack ack;
    uint64_t id;
    std::shared_ptr<Lines> lines;
    /// No more lines will be added, though some may be missing.
    bool printed = false;
  };

  Task<> abandon_with_lease();
  Task<> follow_output();
  /// Returns whether nothing is left to wait for.
  Task<bool> acknowledge_what_is_done();

  Printer& printer_;
  consumer::Progress& progress_;
  std::shared_ptr<std::atomic<bool>> abandoned_ = std::make_shared<std::atomic<bool>>(false);
  std::deque<Unacknowledged> batches_;
  /// How many records of the oldest batch are checkpointed, and when more of it may be.
  size_t records_checkpointed_ = 0;
  Instant checkpoint_due_{};
  Duration pause_{};
  Signal printed_;
  Signal looked_;
  TaskGroup tasks_;
};

}  // namespace tailrace::cli
