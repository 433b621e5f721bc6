#include "aws/credentials/terminal.hpp"

#include <array>
#include <mutex>

#include <fcntl.h>
#include <poll.h>
#include <termios.h>

#include "aws/credentials/exit_guard.hpp"
#include "base/file_descriptor.hpp"
#include "base/text.hpp"

namespace tailrace::aws {
namespace {

int open_terminal() { return open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK); }

/// A job in the background that reads its terminal is stopped, leases and all. And a terminal that does not deliver
/// lines is showing a full-screen view, which takes the keys.
bool may_read_lines_from(int terminal) {
  termios modes{};
  return tcgetpgrp(terminal) == getpgrp() && tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON) != 0;
}

}  // namespace

bool has_terminal() { return FileDescriptor(open_terminal()).is_open(); }

std::optional<std::string> ask_on_terminal(std::string_view prompt, Duration timeout) {
  static constinit std::mutex one_question_at_a_time;
  const std::scoped_lock lock(one_question_at_a_time);
  const FileDescriptor terminal(open_terminal());
  if (!terminal.is_open() || !may_read_lines_from(terminal.number())) return std::nullopt;
  // Echo stays on, so that an exit at the prompt has nothing to restore. The code is of no use a second time.
  if (write(terminal.number(), prompt.data(), prompt.size()) < 0) return std::nullopt;

  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  while (std::chrono::steady_clock::now() < deadline) {
    ExitGuard::check();
    pollfd waiting{.fd = terminal.number(), .events = POLLIN};
    const int ready = poll(&waiting, 1, static_cast<int>(to_millis(ExitGuard::check_interval)));
    if (!may_read_lines_from(terminal.number())) return std::nullopt;
    if (ready <= 0) continue;
    std::array<char, 256> line{};
    const ssize_t size = read(terminal.number(), line.data(), line.size());
    if (size >= 0) return std::string(trim({line.data(), static_cast<size_t>(size)}));
  }
  return "";
}

}  // namespace tailrace::aws
