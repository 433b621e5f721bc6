#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/processor.hpp"
#include "tailrace/stream_options.hpp"

namespace tailrace {

/// Given a record that the handler could not process, and what it last threw. If this throws too, it is called again.
using DeadLetterCallback =
    std::function<void(const ShardInfo& shard, const Record& record, const std::string& failure)>;

struct ConsumerOptions {
  /// A name or an ARN.
  std::string stream{};
  /// In place of `stream` and `start`, for an application in KCL's multi-stream format.
  std::vector<StreamOptions> streams{};
  /// Workers of one application share the shards, and keep their checkpoints in a DynamoDB table of this name.
  /// Without one, the consumer reads every shard and stores nothing.
  std::string application{};
  /// No two running workers may share one. By default it is random.
  std::string worker_id{};
  Start start{};
  AwsOptions aws{};
  /// By the names in docs/settings.md.
  std::map<std::string, std::string> settings{};
  /// By default, lines go to stderr.
  LogCallback log{};
  /// Needed when `onHandlerFailure` is `deadLetter`.
  DeadLetterCallback dead_letter{};
};

/// Totals since the consumer was made.
struct ConsumerStats {
  uint64_t records_delivered = 0;
  uint64_t handler_failures = 0;
  uint64_t records_skipped = 0;
  uint64_t records_dead_lettered = 0;
};

/// One worker. Delivery is at least once, in order within a shard, and from a parent shard before its children.
/// Any number of consumers can run in one process, each on a thread of its own.
class Consumer {
 public:
  /// Contacts nothing. Throws `Errc::invalid_argument` for a wrong setting or a missing region.
  explicit Consumer(const ConsumerOptions& options);
  Consumer(Consumer&&) noexcept;
  Consumer& operator=(Consumer&&) noexcept;
  /// `run` must have returned.
  ~Consumer();

  /// Consumes until `stop`, then checkpoints and hands its shards on. It returns only once no handler is running.
  ///
  /// Throws Error if it cannot start, or later for what needs a person, such as a deleted stream or a missing
  /// permission. Outages and throttling after the start are logged and waited out. It can be called again.
  void run(BatchHandler handler);
  void run(ProcessorFactory factory);

  /// Asks the current or the next `run` to return, and does not wait. For any thread, but not for a signal handler.
  void stop();

  /// Replaces the list of a consumer that was made with `streams`, now or for the next `run`. For any thread.
  /// Throws `Errc::invalid_argument` for an impossible name.
  void set_streams(std::vector<StreamOptions> streams);

  /// For any thread.
  ConsumerStats stats() const;
  const std::string& worker_id() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
