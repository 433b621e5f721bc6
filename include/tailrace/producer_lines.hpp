// Feeding a Producer from a file or a pipe, as `tailrace produce` does.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tailrace/producer.hpp"

namespace tailrace {

/// A file or pipe with a record on each line.
struct LineInput {
  enum class Format { raw, json };

  /// Open for reading. The caller closes it.
  int descriptor = 0;
  /// What messages call it.
  std::string name = "stdin";
  /// The dotted path of the JSON field that is each line's partition key. If empty, lines may hold any bytes.
  std::string key_field{};
  /// Called now and then with the number of records that are stored.
  std::function<void(uint64_t records)> on_progress{};
  /// Whether a line is a record's data, or an object with its `data` and `partitionKey`, as `Printer` writes it.
  Format format = Format::raw;
  /// The lines before this one are passed over. They count from 1, blank ones included.
  uint64_t first_line = 1;
  /// The most to send in a second. By default, as many as the stream takes.
  std::optional<double> records_per_second{};
  /// Asked many times a second. True ends the reading. What has been read then gets five seconds to be stored, and if
  /// that is not enough, the producer is closed.
  std::function<bool()> is_interrupted{};
};

/// Why `send_lines` ended early, and where to go on.
class UnfinishedInput : public Error {
 public:
  UnfinishedInput(const Error& error, uint64_t next_line) : Error(error), next_line_(next_line) {}

  /// Every line before this one is stored. Later ones may be too, and the message says how many.
  uint64_t next_line() const { return next_line_; }

 private:
  uint64_t next_line_;
};

/// Sends each line as a record, waits until all are stored, and returns how many there were. Line endings, blank lines
/// and a UTF-8 byte-order mark are left out. A slow pipe's lines go promptly, whatever the producer's linger.
///
/// At a bad line it stores all that came before. Then, or when a record fails or it is stopped, it throws
/// `UnfinishedInput`. After a failed record it closes the producer, so that no more lines are stored behind it.
uint64_t send_lines(Producer& producer, const LineInput& input);

}  // namespace tailrace
