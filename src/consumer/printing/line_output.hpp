#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <system_error>

#include "base/time.hpp"

namespace tailrace::printing {

/// Writes lines to a descriptor, and finds out how many of their bytes are safe to checkpoint.
///
/// That a reader has taken a line out of a pipe says little: `head -1` takes a thousand lines in one read, prints one
/// and exits. A reader shows that it has dealt with what it took by coming back for more. So the newest line is held
/// back until the pipe is empty, which leaves the reader something to come back for. That line has nothing behind it,
/// and counts once the reader has taken it and is still there a moment later.
///
/// Offsets count the bytes of all lines so far. `stop` and the const calls are for any thread, and the others for one.
class LineOutput {
 public:
  /// Without `checkpoints`, a line is done once it is written: there is no checkpoint to get wrong.
  LineOutput(int descriptor, bool checkpoints);

  /// Adds a newline to the text, and returns the offset that follows.
  uint64_t add_line(std::string_view text);
  bool is_full() const;
  /// Writes all but what is held back. It waits for room until a write fails, or `stop` or `abandoned` says not to.
  void flush(const std::atomic<bool>& abandoned);
  /// Writes what needs no waiting, and finds out how far the reader or the disk has got. Call it until all is done.
  void advance();

  void stop() { stopped_ = true; }
  bool is_stopped() const { return stopped_; }

  /// Each is the offset up to which the lines have left the pipe, or are safe to checkpoint.
  uint64_t taken() const { return taken_; }
  uint64_t done() const { return done_; }
  /// `broken_pipe` if the reader has gone. Once there is a failure, neither offset moves.
  std::error_code failure() const { return {failure_, std::generic_category()}; }

 private:
  enum class Kind { pipe, socket, file, terminal, other };

  static Kind kind_of(int descriptor);
  bool has_reader() const { return kind_ == Kind::pipe || kind_ == Kind::socket; }
  /// Where writing has to stop for now.
  uint64_t writable_end() const;
  /// Updates `taken` and `done`, and returns how many bytes can be written without blocking.
  size_t poll_descriptor();
  void note_unread(size_t unread, Instant time);
  void write_what_fits();
  void sync_file();

  int descriptor_;
  Kind kind_;
  bool checkpoints_;

  /// It ends at `added_`, and can begin before `written_`.
  std::string buffer_;
  uint64_t added_ = 0;
  uint64_t newest_line_ = 0;
  uint64_t written_ = 0;
  /// When the reader was last seen to take more.
  Instant taken_at_{};
  bool is_between_reads_ = true;
  /// What it had taken before that, and so has dealt with.
  uint64_t dealt_with_ = 0;
  /// For a socket: an earlier `dealt_with_`, which is done if the reader is still there a moment later.
  struct {
    uint64_t offset = 0;
    Instant since{};
  } unconfirmed_;
  /// When the reader was first seen to have taken every line.
  std::optional<Instant> emptied_at_;
  std::optional<Instant> synced_at_;

  std::atomic<uint64_t> taken_ = 0;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<int> failure_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace tailrace::printing
