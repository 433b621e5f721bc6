#include "base/resources.hpp"

#include <array>
#include <cerrno>
#include <new>

#include <fmt/format.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file_descriptor.hpp"

namespace tailrace {
namespace {

/// Enough for a connection to each of two services, with a name to look up and a file to read for each.
constexpr size_t spare_descriptors = 6;
/// Enough for the C libraries to set up TLS. Some of them crash when they cannot allocate.
constexpr size_t spare_memory_bytes = size_t{8} << 20;

std::optional<rlim_t> limit_on(int resource) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

bool can_map(size_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  ::munmap(memory, bytes);
  return true;
}

size_t thread_stack_bytes() {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return bytes;
}

Error memory_error(std::string_view cause) {
  if (const auto bytes = limit_on(RLIMIT_AS)) {
    return {Errc::unavailable, fmt::format("{}: the address space is limited to {} MiB", cause, *bytes >> 20),
            "raise that limit with `ulimit -v`, `prlimit --as` or systemd's LimitAS"};
  }
  if (const auto bytes = limit_on(RLIMIT_DATA)) {
    return {Errc::unavailable, fmt::format("{}: the process's data is limited to {} MiB", cause, *bytes >> 20),
            "raise that limit with `ulimit -d`, `prlimit --data` or systemd's LimitDATA"};
  }
  return {Errc::unavailable, fmt::format("{}: the system has no more to give", cause),
          "give the machine more memory, or run less on it"};
}

}  // namespace

Error out_of_memory() { return memory_error("out of memory"); }

void call_new_handler_if_out_of_memory() {
  if (const std::new_handler handler = std::get_new_handler(); handler != nullptr && !can_map(spare_memory_bytes))
    handler();
}

Error out_of_threads() {
  if (!can_map(thread_stack_bytes() + spare_memory_bytes)) return memory_error("out of memory for a thread's stack");
  const auto count = limit_on(RLIMIT_NPROC);
  return {Errc::unavailable,
          fmt::format("out of threads: the limit on this user's processes{} or on the container's is reached",
                      count ? fmt::format(", {},", *count) : ""),
          "raise it with `ulimit -u`, systemd's TasksMax or the container's pids limit"};
}

std::optional<Error> shortage_of_errno(int number) {
  if (number == ENOMEM) return out_of_memory();
  if (number == ENFILE) {
    return Error(Errc::unavailable, "out of file descriptors: the whole system has too many files open",
                 "raise the sysctl fs.file-max");
  }
  if (number != EMFILE) return std::nullopt;
  return Error(Errc::unavailable,
               fmt::format("out of file descriptors: the limit is {} open files", limit_on(RLIMIT_NOFILE).value_or(0)),
               "raise it with `ulimit -n`, `prlimit --nofile` or systemd's LimitNOFILE");
}

std::optional<Error> shortage_behind(const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) return out_of_memory();
  const auto* system = dynamic_cast<const std::system_error*>(&failure);
  return system != nullptr ? shortage_of_errno(system->code().value()) : std::nullopt;
}

std::optional<Error> find_shortage() {
  std::array<FileDescriptor, spare_descriptors> taken;
  for (FileDescriptor& descriptor : taken) {
    descriptor = FileDescriptor(::eventfd(0, EFD_CLOEXEC));
    if (!descriptor.is_open()) return shortage_of_errno(errno);
  }
  return can_map(spare_memory_bytes) ? std::nullopt : std::optional(out_of_memory());
}

std::optional<Error> find_shortage_with_threads() {
  if (std::optional<Error> shortage = find_shortage()) return shortage;
  try {
    start_thread([] {}).join();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace tailrace
