#include "cli/commands.hpp"
#include "cli/java_command.hpp"
#include "cli/process_set_up.hpp"

int main(int argc, char** argv) {
  namespace cli = tailrace::cli;
  cli::set_up_process();
  const std::vector<std::string> words = cli::translate_java_command({argv + 1, argv + argc});
  cli::end_process(cli::run_program(words, TAILRACE_VERSION, cli::declare_commands));
}
