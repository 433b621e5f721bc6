#include "cli/process_set_up.hpp"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/program_log.hpp"
#include "tailrace/process.hpp"

namespace tailrace::cli {
namespace {

/// Given back when memory runs out, so that there is some to say so with.
constexpr size_t memory_reserve_bytes = size_t{2} << 20;
void* memory_reserve = MAP_FAILED;

/// Unwinding would need memory too, and a handler that caught `bad_alloc` could blame a record for it. Ending here is
/// as safe as any crash: what was not checkpointed comes again. The first thread to get here prints the message, and
/// others wait for the end. If printing runs out of memory too, that thread comes back, and writes a fixed line.
[[noreturn]] void end_for_lack_of_memory() {
  static std::atomic<pid_t> first_thread = 0;
  const auto self = static_cast<pid_t>(::syscall(SYS_gettid));
  if (pid_t first = 0; first_thread.compare_exchange_strong(first, self)) {
    if (memory_reserve != MAP_FAILED) ::munmap(memory_reserve, memory_reserve_bytes);
    fail_at_once(out_of_memory());
  } else if (first != self) {
    for (;;) ::pause();
  }
  constexpr std::string_view plain = "tailrace: out of memory; see the limits that `ulimit -a` shows\n";
  std::ignore = ::write(STDERR_FILENO, plain.data(), plain.size());
  std::_Exit(static_cast<int>(ExitCode::failed));
}

/// If stdin, stdout or stderr is closed, the next file or socket would take its number, and get what is meant for it.
/// /dev/null holds the place, opened the wrong way round so that every use fails as it would have.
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

/// Each thread's own arena takes 64 MiB of address space. A thread that cannot get one under `ulimit -v` maps a whole
/// page for every allocation, and soon runs out.
void share_one_arena_if_space_is_limited() {
  if (rlimit space{}; ::getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe)
}

/// The kernel drops the signals that a container's first process does not handle.
void handle_signals_as_pid_1() {
  if (::getpid() != 1) return;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int number) { std::_Exit(128 + number); });
}

}  // namespace

void set_up_process() {
  // A closed pipe, or a file at its size limit, is an error that each writer handles.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  handle_signals_as_pid_1();
  raise_descriptor_limit();
  fill_closed_streams();
  share_one_arena_if_space_is_limited();
  memory_reserve = ::mmap(nullptr, memory_reserve_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::set_new_handler(end_for_lack_of_memory);
  if (const std::optional<Error> shortage = find_shortage()) fail_at_once(*shortage);
}

void keep_heap_small() {
  mallopt(M_MMAP_THRESHOLD, 3 << 20);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 12 << 20);  // NOLINT(concurrency-mt-unsafe)
}

void end_process(ExitCode code) {
  if (!has_abandoned_work()) std::exit(static_cast<int>(code));  // NOLINT(concurrency-mt-unsafe)
  std::ignore = std::fflush(stdout);
  std::_Exit(static_cast<int>(code));
}

}  // namespace tailrace::cli
