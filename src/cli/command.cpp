#include "cli/command.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <sstream>
#include <system_error>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/program_log.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/error.hpp"
#include "tailrace/process.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

constexpr std::string_view example_heading = "Example:\n  ";

/// The commands and their flags as JSON, for tools/reference.py. The text is all ours, and `{:?}` quotes it as JSON
/// does.
std::string describe_command(const CLI::App& app) {
  std::vector<std::string> options;
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    options.push_back(fmt::format(R"({{"name":{:?},"value":{:?},"help":{:?}}})", option->get_name(),
                                  trimmed(option->get_option_text()), option->get_description()));
  }
  std::vector<std::string> commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(describe_command(*command));
  const std::string footer = app.get_footer();
  return fmt::format(R"({{"name":{:?},"summary":{:?},"example":{:?},"options":[{}],"commands":[{}]}})", app.get_name(),
                     app.get_description(), footer.substr(std::min(footer.size(), example_heading.size())),
                     fmt::join(options, ","), fmt::join(commands, ","));
}

/// CLI11's own conversion would also take `0x10`, and read `010` as octal.
template <class Number>
CLI::Option* add_positive_option(CLI::App& app, const std::string& name, std::optional<Number>& target,
                                 const std::string& help) {
  const auto store = [&target, name](const std::string& text) {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, target.emplace()).ptr == end && std::isfinite(*target) && *target > 0) return;
    throw CLI::ValidationError(
        name, fmt::format("'{}' is not a positive {}", text, std::is_integral_v<Number> ? "whole number" : "number"));
  };
  return app.add_option_function<std::string>(name, store, help);
}

ExitCode parse_and_run(const std::vector<std::string>& words, const std::string& version,
                       const std::function<void(Command&)>& declare) {
  CLI::App app("Consume Amazon Kinesis streams, alone or in a fleet that shares its table with Java KCL.", "tailrace");
  app.set_version_flag("--version", "tailrace " + version);
  app.get_formatter()->enable_footer_formatting(false);
  Command::Action chosen;
  Command root(app, chosen);
  declare(root);
  if (words == std::vector<std::string>{"--describe-commands"}) {
    fmt::println("{}", describe_command(app));
    return ExitCode::done;
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them last first.
    return chosen();
  } catch (const CLI::Success& asked_for_help) {
    std::ostringstream help;
    app.exit(asked_for_help, help);
    write_stdout(help.str());
    return ExitCode::done;
  } catch (const CLI::ParseError& error) {
    throw Error(Errc::invalid_argument, error.what(), "see --help");
  }
}

/// Puts an exception of the standard library, fmt or Asio into words that name the cause and the remedy.
Error explain_exception(const std::exception& failure) {
  const auto* system = dynamic_cast<const std::system_error*>(&failure);
  if (system != nullptr && std::ferror(stdout) != 0)
    return {Errc::io, "cannot write to stdout: " + system->code().message()};
  // This is what `std::jthread` throws when it cannot start.
  if (system != nullptr && system->code() == std::errc::resource_unavailable_try_again) return out_of_threads();
  return shortage_behind(failure).value_or(Error(Errc::io, failure.what()));
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& summary, const std::string& example) {
  app_.require_subcommand(1);
  return {*app_.add_subcommand(name, summary)->footer(std::string(example_heading) + example), chosen_};
}

Command& Command::option(const std::string& name, const std::string& placeholder, std::string& target,
                         const std::string& help) {
  app_.add_option(name, target, help)->option_text(name.starts_with('-') ? placeholder : " ");
  return *this;
}

Command& Command::option(const std::string& name, const std::string& placeholder, std::vector<std::string>& target,
                         const std::string& help) {
  // A repeatable flag takes one value each time, or it would swallow the positional arguments behind it.
  const bool is_flag = name.starts_with('-');
  app_.add_option(name, target, help)->option_text(is_flag ? placeholder : "...")->allow_extra_args(!is_flag);
  return *this;
}

Command& Command::option(const std::string& name, const std::string& placeholder, std::optional<int64_t>& target,
                         const std::string& help) {
  add_positive_option(app_, name, target, help)->option_text(placeholder);
  return *this;
}

Command& Command::option(const std::string& name, const std::string& placeholder, std::optional<double>& target,
                         const std::string& help) {
  add_positive_option(app_, name, target, help)->option_text(placeholder);
  return *this;
}

Command& Command::choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
                         const std::string& help) {
  app_.add_option(name, target, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->option_text(fmt::to_string(fmt::join(choices, "|")));
  return *this;
}

Command& Command::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help);
  return *this;
}

Command& Command::required() {
  app_.get_options().back()->required();
  return *this;
}

Command& Command::yes_flag(bool& target) {
  return flag("--yes", target, "Carry the plan out, instead of only printing it");
}

Command& Command::aws_options(AwsOptions& target) {
  return option("--region", "NAME", target.region, "AWS region; by default AWS_REGION or the profile's")
      .option("--profile", "NAME", target.profile, "AWS profile to take credentials and settings from")
      .option("--endpoint-url", "URL", target.endpoint_url, "Send every AWS request here instead");
}

void Command::action(Action run) {
  app_.callback([&chosen = chosen_, action = std::move(run)] { chosen = action; });
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n\f";
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view pattern) {
  const size_t sign = text.find('=');
  refuse_if(sign == 0 || sign == std::string::npos || sign + 1 == text.size(),
            fmt::format("'{}' is not of the form {}", text, pattern));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

double parse_decimal_flag(const std::string& what, const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  refuse_if(error != std::errc() || end != text.data() + text.size(), what + " takes a number, such as 0.25");
  return number;
}

std::map<std::string, double> parse_prices(const std::vector<std::string>& assignments) {
  std::map<std::string, double> prices;
  for (const std::string& assignment : assignments) {
    const auto [name, text] = split_assignment(assignment, "NAME=PRICE");
    prices[name] = parse_decimal_flag("--price " + printable(name), text);
  }
  return prices;
}

Start parse_start_flag(const std::string& flag, std::string_view text) {
  try {
    return parse_start(text);
  } catch (const Error& error) {
    throw Error(error.code(), flag + " takes oldest, latest or a time, and " + error.cause(), error.remedy());
  }
}

uint32_t clamp_to_uint32(int64_t number) { return static_cast<uint32_t>(std::min<int64_t>(number, UINT32_MAX)); }

void refuse_if(bool is_wrong, const std::string& cause, const std::string& remedy) {
  if (is_wrong) throw Error(Errc::invalid_argument, cause, remedy);
}

ExitCode run_program(const std::vector<std::string>& words, const std::string& version,
                     const std::function<void(Command&)>& declare) {
  try {
    const ExitCode code = parse_and_run(words, version, declare);
    flush_stdout();
    return code;
  } catch (const Error& error) {
    print_failure(error);
    const bool bad_input = error.code() == Errc::invalid_argument || error.code() == Errc::limit_exceeded;
    return bad_input ? ExitCode::wrong_usage : ExitCode::failed;
  } catch (const std::exception& failure) {
    print_failure(explain_exception(failure));
    return ExitCode::failed;
  }
}

}  // namespace tailrace::cli
