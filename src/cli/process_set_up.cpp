#include "cli/process_set_up.hpp"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/resources.hpp"
#include "base/runtime/thread_pool.hpp"

namespace tailrace::cli {
namespace {

/// Given back when memory runs out, so that there is some to say so with.
constexpr size_t memory_reserve_bytes = size_t{2} << 20;
void* memory_reserve = MAP_FAILED;

/// Unwinding would need memory too, and a handler that caught `bad_alloc` could blame a record for it. Ending here is
/// as safe as any crash: what was not checkpointed comes again.
[[noreturn]] void end_for_lack_of_memory() {
  static std::atomic<pid_t> first_thread = 0;
  const auto self = static_cast<pid_t>(::syscall(SYS_gettid));
  if (pid_t first = 0; first_thread.compare_exchange_strong(first, self)) {
    if (memory_reserve != MAP_FAILED) ::munmap(memory_reserve, memory_reserve_bytes);
    fail_at_once(out_of_memory().what());
  } else if (first != self) {
    for (;;) ::pause();
  }
  constexpr std::string_view plain = "tailrace: out of memory; see the limits that `ulimit -a` shows\n";
  std::ignore = ::write(STDERR_FILENO, plain.data(), plain.size());
  std::_Exit(static_cast<int>(ExitCode::failed));
}

/// The next file or socket would take the number of a closed stream, and get what is meant for that. This one refuses
/// every use, as the closed one would.
void fill_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Each shard takes a connection, and each child five descriptors more. The usual soft limit is there only for programs
/// that use `select`.
void raise_descriptor_limit() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

/// The kernel drops the signals that a container's first process does not handle.
void heed_signals_as_first_process() {
  if (::getpid() != 1) return;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int number) { std::_Exit(128 + number); });
}

}  // namespace

void set_up_process() {
  // A closed pipe, or a file at its size limit, is an error that each writer handles.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  heed_signals_as_first_process();
  raise_descriptor_limit();
  fill_closed_streams();
  memory_reserve = ::mmap(nullptr, memory_reserve_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::set_new_handler(end_for_lack_of_memory);
  if (const std::optional<Error> shortage = find_shortage()) fail_at_once(shortage->what());
}

void end_process(ExitCode code) {
  if (!ThreadPool::any_work_abandoned()) std::exit(static_cast<int>(code));  // NOLINT(concurrency-mt-unsafe)
  std::ignore = std::fflush(stdout);
  std::_Exit(static_cast<int>(code));
}

}  // namespace tailrace::cli
