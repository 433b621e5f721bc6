#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "source/lines/record_line.hpp"

namespace tailrace::source {

/// A file of record lines, as far as it went when it was opened. Its calls block, and are for any thread.
///
/// If the lines are those of one shard in order, they keep their stream, shard and sequence numbers, so that a handler
/// or a sink sees what it would have. Otherwise they are numbered by line, under a stream name that has a digest of the
/// file in it. A sink takes a position that it has seen for a replay, so line 1 of another file must not look the same.
class RecordFile {
 public:
  /// Where a line begins.
  struct Place {
    uint64_t offset = 0;
    uint64_t lines_before = 0;
  };
  struct Stretch {
    /// Each has a position and a time.
    std::vector<RecordLine> records{};
    Place next{};
    bool is_last = false;
  };

  /// Reads every line, so that a bad one is found before any is delivered. Throws `Errc::invalid_argument`.
  explicit RecordFile(std::string path);

  const std::string& stream_name() const { return stream_name_; }
  const std::string& shard_id() const { return shard_id_; }

  /// Stops after `most_records`, or with the line that reaches `most_bytes`.
  Stretch read(Place from, size_t most_records, size_t most_bytes) const;

 private:
  /// Until `visit`, which is given a line's text and the place after it, returns false.
  template <class Visit>
  void for_each_line(Place from, Visit visit) const;
  RecordLine parse(std::string_view text, uint64_t number) const;
  void survey();

  std::string path_;
  FileDescriptor file_;
  uint64_t size_ = 0;
  /// For a line without a time.
  WallTime modified_{};
  bool keeps_positions_ = true;
  std::string stream_name_;
  std::string shard_id_;
};

}  // namespace tailrace::source
