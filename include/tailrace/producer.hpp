// Writing to a Kinesis stream. docs/producer.md has the guarantees and the limits.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/producer_snapshot.hpp"

namespace tailrace {

namespace producer {
class Outbox;
struct Pending;
}  // namespace producer

struct ProducerOptions {
  /// A name or an ARN.
  std::string stream{};
  AwsOptions aws{};
  /// Packs the records that are bound for one shard together, in the KPL's format. Only readers that unpack that, as
  /// Tailrace and KCL do, can read them. It needs `kinesis:ListShards`.
  bool aggregate = false;
  /// If the stream does not exist, the constructor creates it with this many shards and waits until it is ready.
  std::optional<int64_t> create_with_shards{};

  /// How long a record may wait for others to share its call. At most a minute.
  std::chrono::milliseconds linger{10};
  /// For the records that have no outcome yet. One record may go beyond it. At least 64 KiB.
  size_t memory_bytes = size_t{8} << 20;
  /// From 1 to 256.
  size_t max_calls_in_flight = 32;
  /// How long a record, its shard or the stream may fail without one success, before the record fails for good. Time
  /// in the queue does not count. At most a week.
  std::chrono::milliseconds retry_time = std::chrono::minutes(2);
  /// On a stream of one shard, no record passes one of another key, unless Kinesis refuses that one. The stream then
  /// gets one call at a time, and its most frequent key sets the pace.
  bool single_shard_order = false;
  /// By default, lines go to stderr.
  LogCallback log{};
};

/// Where a record is stored.
struct Receipt {
  std::string shard_id{};
  std::string sequence_number{};
  /// Its place in an aggregate, and otherwise 0.
  int64_t sub_sequence_number = 0;
};

/// The future outcome of one record. Copies share it, any thread may use it, and it may outlive its producer.
///
/// A failure counts as seen once `get` has thrown it or `error` has returned it. `Producer::flush` throws all others.
class Delivery {
 public:
  Delivery(std::shared_ptr<producer::Outbox> outbox, std::shared_ptr<producer::Pending> record)
      : outbox_(std::move(outbox)), record_(std::move(record)) {}

  /// Whether the record is stored, or has failed for good.
  bool ready() const;
  bool wait_for(std::chrono::milliseconds timeout) const;
  /// Waits, and throws `Error` if the record has failed. After `Errc::unavailable` it may be stored all the same.
  Receipt get() const;
  /// Waits, and returns what `get` would throw.
  std::optional<Error> error() const;

  /// Calls back once it is ready, in order for each key. That is on the producer's thread, though for one that is ready
  /// already it may be inside this call. The callback must be quick, and a call in it that would wait for the producer
  /// throws. If the callback throws, a failure stays unseen.
  void when_ready(std::function<void(const Delivery&)> callback) const;

 private:
  std::shared_ptr<producer::Outbox> outbox_;
  std::shared_ptr<producer::Pending> record_;
};

/// Writes records to a Kinesis stream, and keeps each key's records in the order in which they were sent.
///
///     Producer producer({.stream = "orders"});
///     producer.send("...", "customer-7");
///     producer.close();  // Throws if a record has failed.
///
/// It has one thread of its own. Any number of threads may use it at once. Failures throw `Error`.
class Producer {
 public:
  /// Looks the stream up, and throws if it does not exist or cannot be reached.
  explicit Producer(const ProducerOptions& options);
  Producer(Producer&&) noexcept;
  Producer& operator=(Producer&&) noexcept;
  /// Closes it. A failure here can only be logged, so call `close` yourself.
  ~Producer();

  /// Copies a record into the queue, and blocks while the memory budget has no room for its key. Records without a key
  /// are spread evenly over the shards, in no order.
  ///
  /// Throws, and queues nothing, if the record is over the stream's size limit, if its key is not UTF-8 of at most 256
  /// characters, or if its key is stopped: see `resume`.
  Delivery send(std::string_view data, std::string_view partition_key = {});
  /// The same, but returns nothing where `send` would block.
  std::optional<Delivery> try_send(std::string_view data, std::string_view partition_key = {});

  /// Ends the linger, waits until every record sent before this call has its outcome, and then does what `check` does.
  void flush();
  /// Returns false if some still have none after that time. They stay in the queue.
  bool flush_for(std::chrono::milliseconds timeout);
  /// Throws, once, for the failures that nobody has seen. If another thread's call has thrown for a record that this
  /// thread sent, it throws here too.
  void check();

  /// A record that fails for good stops its key, so that no later record can overtake it. Those in the queue fail with
  /// it, and `send` refuses new ones. This lets the key go on, from whichever record you send next.
  void resume(std::string_view partition_key);
  void resume_all();

  /// Refuses new records, flushes, and ends the producer's thread. Records that have no outcome after `timeout` fail.
  void close(std::optional<std::chrono::milliseconds> timeout = {});

  // For an event loop, which must not block. Each calls back once, under the rules of `Delivery::when_ready`.

  /// When `try_send` is worth trying again for this key.
  void when_room(std::string_view partition_key, std::function<void()> callback);
  /// When `flush` would stop waiting. Call `check` then.
  void when_flushed(std::function<void()> callback);

  /// Never waits for the producer's thread.
  ProducerSnapshot snapshot() const;
  /// Only the name, even if the options gave an ARN.
  const std::string& stream_name() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
