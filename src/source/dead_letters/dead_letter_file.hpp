#pragma once

#include <mutex>
#include <string>

#include "base/file_descriptor.hpp"

namespace tailrace::source {

/// Dead letters on this machine, a line each. A file is opened for each line, so that it can be rotated, and is not
/// made until there is one. A pipe, a device, or a descriptor such as /dev/stderr is held open.
///
/// Its calls block, and are for any thread.
class DeadLetterFile {
 public:
  enum class State { ready, pipe_has_no_reader };

  explicit DeadLetterFile(std::string path) : path_(std::move(path)) {}

  /// Throws `Errc::invalid_argument` unless a line could be written, and leaves nothing behind. It must have returned
  /// `ready` before `append`.
  State prepare();
  /// Returns once the line is on the disk, or with the pipe's reader. Throws `Errc::invalid_argument` if that has gone.
  void append(const std::string& line);

 private:
  std::string path_;
  std::mutex mutex_;
  /// Not open for a file.
  FileDescriptor stream_;
  /// Set while the latest write to the stream has failed.
  bool may_end_mid_line_ = false;
};

}  // namespace tailrace::source
