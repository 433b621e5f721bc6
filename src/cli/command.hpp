#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/logger.hpp"
#include "tailrace/aws_options.hpp"

namespace CLI {
class App;
}

namespace tailrace::cli {

enum class ExitCode { done = 0, failed = 1, wrong_usage = 2, problem_found = 3 };

/// Declares one command. It keeps CLI11's header, which is slow to compile, out of the commands' own files.
/// A name without dashes is a positional argument. Targets must live as long as the action.
class Command {
 public:
  using Action = std::function<ExitCode()>;

  Command(CLI::App& app, Action& chosen) : app_(app), chosen_(chosen) {}

  Command subcommand(const std::string& name, const std::string& summary, const std::string& example);

  /// `placeholder` names the value in the help, as `FILE` does.
  Command& option(const std::string& name, const std::string& placeholder, std::string& target,
                  const std::string& help);
  Command& option(const std::string& name, const std::string& placeholder, std::vector<std::string>& target,
                  const std::string& help);
  /// Takes only positive numbers.
  Command& option(const std::string& name, const std::string& placeholder, std::optional<int64_t>& target,
                  const std::string& help);
  Command& option(const std::string& name, const std::string& placeholder, std::optional<double>& target,
                  const std::string& help);
  /// Takes one of the lower-case `choices`, in any letter case.
  Command& choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
                  const std::string& help);
  Command& flag(const std::string& name, bool& target, const std::string& help);
  /// Applies to the option declared last.
  Command& required();

  /// `--region`, `--profile` and `--endpoint-url`.
  Command& aws_options(AwsOptions& target);

  /// What it throws is printed as one line, and decides the exit code.
  void action(Action run);

 private:
  CLI::App& app_;
  Action& chosen_;
};

/// Prints why the program is ending. After `log_failure_as`, that is a line of the JSON log if there is one.
void print_failure(std::string_view text);
/// Prints that if stderr has room, and ends the process without cleaning up. For any thread.
[[noreturn]] void fail_at_once(std::string_view text);
void log_failure_as(LogFormat format);

/// Splits at the first `=`. `pattern`, such as `NAME=PATH`, is for the message.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view pattern);

/// Parses the arguments against the commands that `declare` adds, and runs the one chosen.
ExitCode run_program(const std::vector<std::string>& words, const std::string& version,
                     const std::function<void(Command&)>& declare);

}  // namespace tailrace::cli
