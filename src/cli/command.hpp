// The program: flags in, text out. Each command declares its flags, calls the public API and prints the result, so
// nothing here includes a private header of the library. Data goes to stdout, and everything else to stderr.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/position.hpp"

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

  /// `--yes`, for a command that otherwise only prints its plan.
  Command& yes_flag(bool& target);
  /// `--region`, `--profile` and `--endpoint-url`.
  Command& aws_options(AwsOptions& target);

  /// What it throws is printed as one line, and decides the exit code.
  void action(Action run);

 private:
  CLI::App& app_;
  Action& chosen_;
};

/// A flag's value without the white space around it.
std::string_view trimmed(std::string_view text);
/// Splits at the first `=`. `pattern`, such as `NAME=PATH`, is for the message.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view pattern);
/// `what` names the flag in the message.
double parse_decimal_flag(const std::string& what, const std::string& text);
/// The values of `--price`, by name.
std::map<std::string, double> parse_prices(const std::vector<std::string>& assignments);
/// Reads `oldest`, `latest` or a time, and names the flag if it is none of them.
Start parse_start_flag(const std::string& flag, std::string_view text);
/// Calls `parse`, and names the flag in what that throws.
template <class Parse>
auto parse_flag(const std::string& flag, Parse parse) try {
  return parse();
} catch (const Error& error) {
  throw Error(error.code(), flag + ": " + error.cause(), error.remedy());
}

uint32_t clamp_to_uint32(int64_t number);
/// Throws `Errc::invalid_argument` if the arguments are wrong in this way.
void refuse_if(bool is_wrong, const std::string& cause, const std::string& remedy = {});

/// Parses the arguments against the commands that `declare` adds, and runs the one chosen.
ExitCode run_program(const std::vector<std::string>& words, const std::string& version,
                     const std::function<void(Command&)>& declare);

}  // namespace tailrace::cli
