#include <csignal>

#include "cli/commands.hpp"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is an error that each writer handles.
  return static_cast<int>(tailrace::cli::run_program(argc, argv, TAILRACE_VERSION, tailrace::cli::declare_commands));
}
