#include "source/dead_letters/dead_letter_file.hpp"

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/scope_guard.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "tailrace/error.hpp"
#include "tailrace/process.hpp"

namespace tailrace::source {
namespace {

constexpr mode_t owner_only = 0600;
constexpr int most_symbolic_links = 40;
/// A reader that is still there after this long is trusted to take the line later.
constexpr Duration time_for_reader = 1s;

/// Throws errno if the result is negative.
template <class Number>
Number or_throw(Number result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

[[noreturn]] void throw_code(std::errc code) { throw std::system_error(std::make_error_code(code)); }

struct stat status_of(int descriptor) {
  struct stat status{};
  or_throw(::fstat(descriptor, &status));
  return status;
}

/// These must not be opened anew. That fails for a socket, and for a file it would give a second offset, so that the
/// log and the letters overwrite each other.
std::optional<int> descriptor_named_by(std::string_view path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(folder)) return parse_number<int>(path.substr(folder.size()));
  }
  return std::nullopt;
}

/// A write to a pipe without a reader raises SIGPIPE, and the library must not count on its program to ignore that.
/// So this thread blocks the signal, and takes any that is pending before it unblocks it.
ScopeGuard block_sigpipe() {
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &pipe, &before);
  return ScopeGuard([pipe, before] {
    const timespec no_wait{};
    sigtimedwait(&pipe, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  });
}

bool has_lost_reader(int descriptor, int wait_millis) {
  pollfd stream{.fd = descriptor, .events = 0};
  return ::poll(&stream, 1, wait_millis) > 0;
}

void write_whole(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(descriptor, text.data(), text.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd stream{.fd = descriptor, .events = POLLOUT};
      ::poll(&stream, 1, -1);
    } else {
      text.remove_prefix(static_cast<size_t>(or_throw(count)));
    }
  }
}

void check_stream(int descriptor) {
  const ScopeGuard sigpipe_blocked = block_sigpipe();
  const mode_t type = status_of(descriptor).st_mode & S_IFMT;
  // A descriptor without a file type is the event loop's own, which got the number because /dev/fd/N was not open.
  if (type == 0) throw_code(std::errc::bad_file_descriptor);
  if (type != S_IFSOCK) or_throw(::write(descriptor, "", 0));
  if (has_lost_reader(descriptor, 0)) throw_code(std::errc::broken_pipe);
}

void check_file(std::filesystem::path path) {
  std::error_code ignored;
  for (int links = 0; links < most_symbolic_links && std::filesystem::is_symlink(path, ignored); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path);
  int descriptor = ::open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) {
    descriptor =
        ::open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, owner_only);
    // Some file systems lack O_TMPFILE. The trial still avoids the real name, which another worker may be writing to.
    if (descriptor < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
      std::string trial = (path.parent_path() / ".tailrace-XXXXXX").string();
      descriptor = or_throw(::mkostemp(trial.data(), O_CLOEXEC));
      ::unlink(trial.c_str());
    }
  }
  const FileDescriptor closed_on_exit(or_throw(descriptor));
  struct statvfs disk{};
  if (::fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 && (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0)
    throw_code(std::errc::no_space_on_device);
  if (!sync_folder_of(path)) throw_code(std::errc{errno});
}

void append_to_file(const std::string& path, const std::string& line) {
  static std::mutex one_line_at_a_time;
  const std::scoped_lock lock(one_line_at_a_time);
  const int descriptor = or_throw(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, owner_only));
  const FileDescriptor closed_on_exit(descriptor);
  const struct stat status = status_of(descriptor);
  // Dead letters hold whole records, so only their owner may read them. An existing file keeps a mode that someone
  // chose, but not 0644, which is what a file gets when nobody does.
  if (status.st_mode == (S_IFREG | 0644)) std::ignore = ::fchmod(descriptor, owner_only);
  // A full disk or a crash may have cut the last line short.
  char last = '\n';
  if (status.st_size > 0) or_throw(::pread(descriptor, &last, 1, status.st_size - 1));
  write_whole(descriptor, (last == '\n' ? "" : "\n") + line + '\n');
  or_throw(::fsync(descriptor));
  if (!sync_folder_of(path)) throw_code(std::errc{errno});
}

bool has_unread_bytes(int pipe) {
  int count = 0;
  return ::ioctl(pipe, FIONREAD, &count) == 0 && count > 0;
}

/// What lies in a pipe is lost when its reader ends.
void await_reader(int pipe) {
  const Instant deadline = std::chrono::steady_clock::now() + time_for_reader;
  while (has_unread_bytes(pipe) && std::chrono::steady_clock::now() < deadline) {
    if (has_lost_reader(pipe, 1) && has_unread_bytes(pipe)) throw_code(std::errc::broken_pipe);
  }
}

void append_to_stream(int descriptor, const std::string& text) {
  const ScopeGuard sigpipe_blocked = block_sigpipe();
  const struct stat status = status_of(descriptor);
  const bool is_read_promptly = S_ISFIFO(status.st_mode) && !has_unread_bytes(descriptor);
  {
    // A long line takes several writes, and the log must not come between them.
    struct stat log{};
    const bool is_log = ::fstat(STDERR_FILENO, &log) == 0 && log.st_dev == status.st_dev && log.st_ino == status.st_ino;
    if (is_log) ::flockfile(stderr);
    const ScopeGuard locked([is_log] {
      if (is_log) ::funlockfile(stderr);
    });
    write_whole(descriptor, text);
  }
  if (S_ISREG(status.st_mode)) or_throw(::fsync(descriptor));
  if (is_read_promptly) await_reader(descriptor);
}

Error unwritable(const std::string& path, const std::system_error& failure, Errc code) {
  if (std::optional<Error> shortage = shortage_behind(failure)) return *shortage;
  const std::string start = fmt::format("cannot write dead letters to '{}': ", path);
  if (failure.code() == std::errc::broken_pipe)
    return {Errc::invalid_argument, start + "its reader has gone", "keep the reader running, or use a file"};
  return {code, start + failure.code().message(), "mend that, or give --dead-letters another place"};
}

}  // namespace

DeadLetterFile::State DeadLetterFile::prepare() {
  const std::scoped_lock lock(mutex_);
  try {
    struct stat status{};
    if (stream_.is_open()) {
      // An earlier call opened it.
    } else if (const std::optional<int> given = descriptor_named_by(path_)) {
      stream_ = FileDescriptor(or_throw(::fcntl(*given, F_DUPFD_CLOEXEC, 0)));
    } else if (::stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
      const int opened = ::open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
      if (opened < 0 && errno == ENXIO && S_ISFIFO(status.st_mode)) return State::pipe_has_no_reader;
      stream_ = FileDescriptor(or_throw(opened));
    }
    stream_.is_open() ? check_stream(stream_.number()) : check_file(path_);
    return State::ready;
  } catch (const std::system_error& failure) {
    throw unwritable(path_, failure, Errc::invalid_argument);
  }
}

void DeadLetterFile::append(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  try {
    if (!stream_.is_open()) return append_to_file(path_, line);
    append_to_stream(stream_.number(), (std::exchange(may_end_mid_line_, true) ? "\n" : "") + line + '\n');
    may_end_mid_line_ = false;
  } catch (const std::system_error& failure) {
    throw unwritable(path_, failure, Errc::io);
  }
}

}  // namespace tailrace::source
