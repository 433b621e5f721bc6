#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/logger.hpp"
#include "source/reader.hpp"

namespace tailrace::kinesis {

inline constexpr auto least_retention = 24h;
/// The edge of retention is not sharp, and a reader that begins there is told the same lag several times.
inline constexpr auto retention_edge_width = 10min;

/// How far back one stream's records go. Users raise the retention period when they fall behind, so it is asked for
/// again each minute in which it matters.
class Retention {
 public:
  struct Span {
    WallTime created;
    /// What arrived before this may have gone.
    WallTime horizon;
  };

  Retention(Stream& stream, const Logger& log) : stream_(stream), log_(log), asking_(stream.client().runtime()) {}

  /// What to go by for as long as Kinesis cannot be asked.
  void assume(WallTime created, Duration period) {
    created_ = created;
    period_ = period;
  }
  /// Nothing if the period is not known.
  Task<std::optional<Span>> at(WallTime time);

 private:
  Stream& stream_;
  const Logger& log_;
  std::optional<WallTime> created_;
  Duration period_{};
  Instant ask_at_ = Instant::min();
  bool warned_ = false;
  Semaphore asking_;
};

/// Finds the parts of a shard that left the stream before they were read. Kinesis passes over them without a word.
class GapFinder {
 public:
  using Gap = source::Gap;

  /// For a reader that begins after `position`, where everything that arrived before `read_to` is behind it.
  GapFinder(Retention& retention, const Position& position, std::optional<WallTime> read_to);

  /// Takes each page in turn, and tells what is missing before it.
  Task<std::optional<Gap>> inspect(const source::Page& page);
  /// Everything that arrived before this has been inspected.
  std::optional<WallTime> reached() const { return anchor_ ? std::nullopt : reached_; }

 private:
  Task<std::optional<Gap>> gap_before(const source::Page& page);
  Task<std::optional<Gap>> gap_of_unknown_age(const source::Page& page, std::string sequence_number);
  void pass(const source::Page& page);

  Retention& retention_;
  /// The record that reading resumes at, until the first record has come. If that is the one, nothing is missing.
  std::optional<Position> anchor_;
  std::optional<WallTime> reached_;
  /// Over the latest reads in a row that each came too late.
  Duration missed_{};
};

}  // namespace tailrace::kinesis
