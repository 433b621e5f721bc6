#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <system_error>

#include "base/time.hpp"

namespace tailrace::cli {

/// Writes lines to a descriptor, and finds out how many of their bytes are safe to checkpoint.
///
/// That a reader has taken a line out of a pipe says little: `head -1` takes a thousand lines in one read, prints one
/// and exits. A reader shows that it has dealt with what it took by coming back for more. So the newest line is held
/// back until the pipe is empty, which leaves the reader something to come back for. That line has nothing behind it,
/// and counts once the reader has taken it and is still there a moment later.
///
/// The calls that are not const are for one thread. The others are for any.
class Output {
 public:
  /// Without `careful`, a line is done once it is written: there is no checkpoint to get wrong.
  Output(int descriptor, bool careful);

  /// Adds a newline to the text, and returns the offset that follows.
  uint64_t add_line(std::string_view text);
  bool is_full() const;
  /// Writes all but what is held back. Returns false if a write failed, or `cancelled` came true while it waited.
  bool flush(const std::function<bool()>& cancelled);
  /// Writes what needs no waiting, and looks at what has become of the rest. Call it until all is done.
  void advance();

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
  /// Returns how many bytes can be written without blocking.
  size_t look();
  void note_unread(size_t unread, Instant time);
  void write_what_fits();
  void sync_file();

  int descriptor_;
  Kind kind_;
  bool careful_;

  /// It ends at `added_`, and can begin before `written_`.
  std::string buffer_;
  uint64_t added_ = 0;
  uint64_t newest_line_ = 0;
  uint64_t written_ = 0;
  /// What the reader had taken before it last took more, and when it was seen to do that.
  uint64_t dealt_with_ = 0;
  Instant taken_at_{};
  bool is_between_reads_ = true;
  /// For a socket: an earlier `dealt_with_`, which is done once the reader has outlasted it.
  struct {
    uint64_t offset = 0;
    Instant since{};
  } on_trial_;
  /// When the reader was first seen to have taken every line.
  std::optional<Instant> emptied_at_;
  std::optional<Instant> synced_at_;

  std::atomic<uint64_t> taken_ = 0;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<int> failure_ = 0;
};

}  // namespace tailrace::cli
