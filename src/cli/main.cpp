#include <csignal>

#include "cli/commands.hpp"
#include "multilang/launcher.hpp"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is an error that each writer handles.
  const std::vector<std::string> words = tailrace::multilang::translate_java_command({argv + 1, argv + argc});
  return static_cast<int>(tailrace::cli::run_program(words, TAILRACE_VERSION, tailrace::cli::declare_commands));
}
