#include "cli/standard_output.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include <stdio_ext.h>

namespace tailrace::cli {

void write_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size())
    throw std::system_error(errno, std::generic_category());
  flush_stdout();
}

void flush_stdout() {
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category());
  if (std::ferror(stdout) != 0) throw std::system_error(EIO, std::generic_category());
}

bool print_while_read(const std::function<void()>& print) {
  try {
    print();
    return true;
  } catch (const std::system_error& failure) {
    if (failure.code() != std::errc::broken_pipe) throw;
  }
  ::__fpurge(stdout);
  std::clearerr(stdout);
  return false;
}

}  // namespace tailrace::cli
