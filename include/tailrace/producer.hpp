#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"

namespace tailrace {

struct ProducerOptions {
  /// A name or an ARN.
  std::string stream{};
  AwsOptions aws{};
  /// Packs the records that are bound for one shard together, in the KPL's format. Only readers that unpack that, as
  /// Tailrace and KCL do, can read them.
  bool aggregate = false;
  /// If the stream does not exist, the constructor creates it with this many shards and waits until it is ready.
  std::optional<int64_t> create_with_shards{};
};

/// Writes records to a Kinesis stream. Those of one key are stored in the order in which they were sent, even when
/// Kinesis refuses some and they are sent again. A call whose reply is lost is made again, and can store them twice.
///
///     Producer producer({.stream = "orders"});
///     producer.send("...", "customer-7");
///     producer.flush();
///
/// Use it from one thread at a time. Failures throw `Error`.
class Producer {
 public:
  explicit Producer(const ProducerOptions& options);
  Producer(Producer&&) noexcept;
  Producer& operator=(Producer&&) noexcept;
  /// Flushes, unless the last attempt to write failed. A failure here can only be logged to stderr, so call `flush`.
  ~Producer();

  /// Queues a record, and may block to write what is queued. It is sure to be stored only once `flush` has returned.
  /// Records without a key are spread over the shards, in no order. One of over 10 MiB, or whose key is not UTF-8 of at
  /// most 256 characters, is refused and not queued.
  void send(std::string data, std::string partition_key = {});
  /// Blocks until every queued record is stored. If it throws, some of them are not.
  void flush();

  /// Only the name, even if the options gave an ARN.
  const std::string& stream_name() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A file or pipe with a record on each line.
struct LineInput {
  enum class Format { raw, json };

  /// Open for reading. The caller closes it.
  int descriptor = 0;
  /// What messages call it.
  std::string name = "stdin";
  /// The dotted path of the JSON field that is each line's partition key. If empty, lines may hold any bytes.
  std::string key_field{};
  /// Called now and then with the number of records so far.
  std::function<void(uint64_t records)> on_progress{};
  /// Whether a line is a record's data, or an object with its `data` and `partitionKey`, as `Printer` writes it.
  Format format = Format::raw;
};

/// Sends each line as a record, flushes, and returns how many there were. Line endings, blank lines and a UTF-8
/// byte-order mark are left out. It also flushes whenever the input pauses, so a slow pipe's lines go promptly.
///
/// At a bad line it stores all that came before, and throws an error that names the line and counts those records.
uint64_t send_lines(Producer& producer, const LineInput& input);

}  // namespace tailrace
