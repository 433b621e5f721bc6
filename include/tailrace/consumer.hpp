#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/processor.hpp"
#include "tailrace/snapshot.hpp"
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
  /// By default, lines go to stderr, as `logFormat` says.
  LogCallback log{};
  /// Needed when `onHandlerFailure` is `deadLetter`.
  DeadLetterCallback dead_letter{};
  /// Adds a sink's or the application's own series to each snapshot.
  MetricSource metrics{};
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

  /// Stops reading and delivering, for any length of time, while the leases are kept and checkpoints still work. A
  /// batch that is on its way to a handler is still delivered, but none after the one whose handler calls this. A
  /// paused worker is given no further leases.
  ///
  /// All four are for any thread, never wait, and hold for later runs too.
  void pause();
  /// Leaves paused the shards that were paused by name.
  void resume();
  /// The same for one shard, whenever this worker holds it. If its lease moves, the next holder reads on.
  /// `stream` is either `ShardInfo::stream` or `ShardInfo::stream_id`, and must be the same in both calls.
  void pause(std::string_view stream, std::string_view shard_id);
  void resume(std::string_view stream, std::string_view shard_id);

  /// For any thread, and they never wait for the worker.
  Snapshot snapshot() const;
  ConsumerStats stats() const;
  const std::string& worker_id() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
