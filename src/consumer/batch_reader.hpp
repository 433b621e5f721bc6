#pragma once

#include <atomic>
#include <memory>

#include "consumer/background_run.hpp"
#include "consumer/delivery/batch_queue.hpp"
#include "tailrace/pull.hpp"

namespace tailrace {

/// It shares the run with the Consumer, so either of them can be destroyed first.
struct BatchReader::State {
  ~State();

  /// As the background run's, and notes the end in `ended`.
  bool has_ended_by(Instant deadline);

  std::shared_ptr<consumer::BatchQueue> queue;
  std::shared_ptr<consumer::BackgroundRun> background;
  std::atomic<bool> ended = false;
};

}  // namespace tailrace
