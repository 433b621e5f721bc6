#pragma once

#include "consumer/shard_handler.hpp"

namespace tailrace::cli {

enum class OutputFormat { raw, json };

/// Writes records to stdout, a line each. A batch is acknowledged only once stdout has taken all of it.
/// The runtime must have one handler thread, which is what keeps the shards' lines apart.
class PrintHandler final : public consumer::ShardHandler {
 public:
  /// `on_failure` is given the error of a failed write, and must stop the worker.
  PrintHandler(consumer::Progress& progress, OutputFormat format, std::function<void(std::error_code)> on_failure)
      : progress_(progress), format_(format), on_failure_(std::move(on_failure)) {}

  Task<> process(Batch batch) override;

 private:
  consumer::Progress& progress_;
  OutputFormat format_;
  std::function<void(std::error_code)> on_failure_;
};

}  // namespace tailrace::cli
