#pragma once

#include <mutex>
#include <string>

namespace tailrace::sinks {

/// Dead letters on this machine, a line each. A file is opened for each line, so that it can be rotated, and is not
/// made until there is one. A pipe, a device, or a descriptor such as /dev/stderr is held open.
///
/// Its calls block, and are for any thread.
class DeadLetterFile {
 public:
  explicit DeadLetterFile(std::string path) : path_(std::move(path)) {}
  DeadLetterFile(const DeadLetterFile&) = delete;
  DeadLetterFile& operator=(const DeadLetterFile&) = delete;
  ~DeadLetterFile();

  /// Throws `Errc::invalid_argument` unless a line could be written, and leaves nothing behind. Returns false for a
  /// named pipe that has no reader yet. It must have returned true before `append`.
  bool prepare();
  /// Returns once the line is on the disk, or with the pipe's reader. Throws `Errc::invalid_argument` if that has gone.
  void append(const std::string& line);

 private:
  std::string path_;
  std::mutex mutex_;
  /// Negative for a file.
  int stream_ = -1;
  /// A write to the stream failed, perhaps in the middle of a line.
  bool torn_ = false;
};

}  // namespace tailrace::sinks
