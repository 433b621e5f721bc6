#include "base/spawn.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include <fcntl.h>
#include <spawn.h>

#include "base/text.hpp"

namespace tailrace {

PipeEnds::PipeEnds() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  read_end = FileDescriptor(ends[0]);
  write_end = FileDescriptor(ends[1]);
}

std::expected<pid_t, std::error_code> spawn_process(const std::string& program, std::vector<std::string> arguments,
                                                    std::array<int, 3> streams, ProcessGroup group) {
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int target = 0; const int stream : streams) {
    if (stream >= 0) posix_spawn_file_actions_adddup2(&files, stream, target);
    ++target;
  }
  // Libraries open some descriptors without close-on-exec, and the child must not keep our connections open.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = parse_number<int>(entry.path().filename().native()).value_or(0);
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&files, descriptor);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const int group_flag = group == ProcessGroup::its_own ? POSIX_SPAWN_SETPGROUP : 0;
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group_flag));
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return std::unexpected(std::error_code(error, std::generic_category()));
  return child;
}

void KillSwitch::arm(pid_t target) const {
  for (const int end : {pipe_.read_end.number(), pipe_.write_end.number()}) {
    ::fcntl(end, F_SETOWN, target);
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
}

void KillSwitch::disarm() const {
  for (const int end : {pipe_.read_end.number(), pipe_.write_end.number()}) ::fcntl(end, F_SETFL, 0);
}

}  // namespace tailrace
