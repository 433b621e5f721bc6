#include "cli/command.hpp"

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "base/json.hpp"
#include "base/resources.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {
namespace {

LogFormat failure_format = LogFormat::text;

}  // namespace

void log_failure_as(LogFormat format) { failure_format = format; }

void print_failure(std::string_view text) {
  const std::string shown = printable(without_secrets(text));
  if (failure_format == LogFormat::json) return log_to_stderr(failure_format)(LogLevel::error, shown);
  std::fputs(("tailrace: " + shown + '\n').c_str(), stderr);
}

void fail_at_once(std::string_view text) {
  // Another thread may hold stderr's lock while it waits for a full pipe.
  pollfd log{.fd = STDERR_FILENO, .events = POLLOUT};
  for (int tries = 0; tries < 10; ++tries, ::usleep(10'000)) {
    if (::poll(&log, 1, 0) <= 0 || ::ftrylockfile(stderr) != 0) continue;
    print_failure(text);
    break;
  }
  std::_Exit(static_cast<int>(ExitCode::failed));
}

namespace {

constexpr std::string_view example_heading = "Example:\n  ";

/// For tools/reference.py.
void describe(const CLI::App& app, JsonWriter& out) {
  const std::string footer = app.get_footer();
  out.begin_object().member("name", app.get_name()).member("summary", app.get_description());
  out.member("example", footer.substr(std::min(footer.size(), example_heading.size()))).key("options").begin_array();
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    out.begin_object().member("name", option->get_name()).member("value", trim(option->get_option_text()));
    out.member("help", option->get_description()).end_object();
  }
  out.end_array().key("commands").begin_array();
  for (const CLI::App* command : app.get_subcommands({})) describe(*command, out);
  out.end_array().end_object();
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
  const auto store = [&target, name](const std::string& text) {
    target = parse_number<int64_t>(text);
    if (target.value_or(0) <= 0) throw CLI::ValidationError(name, "'" + text + "' is not a positive whole number");
  };
  app_.add_option_function<std::string>(name, store, help)->option_text(placeholder);
  return *this;
}

Command& Command::option(const std::string& name, const std::string& placeholder, std::optional<double>& target,
                         const std::string& help) {
  const auto store = [&target, name](const std::string& text) {
    target = parse_number<double>(text);
    if (!std::isfinite(target.value_or(0)) || target.value_or(0) <= 0)
      throw CLI::ValidationError(name, "'" + text + "' is not a positive number");
  };
  app_.add_option_function<std::string>(name, store, help)->option_text(placeholder);
  return *this;
}

Command& Command::choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
                         const std::string& help) {
  app_.add_option(name, target, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->option_text(CLI::detail::join(choices, "|"));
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

Command& Command::aws_options(AwsOptions& target) {
  return option("--region", "NAME", target.region, "AWS region; by default AWS_REGION or the profile's")
      .option("--profile", "NAME", target.profile, "AWS profile to take credentials and settings from")
      .option("--endpoint-url", "URL", target.endpoint_url, "Send every AWS request here instead");
}

void Command::action(Action run) {
  app_.callback([&chosen = chosen_, action = std::move(run)] { chosen = action; });
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view pattern) {
  const size_t sign = text.find('=');
  if (sign == 0 || sign == std::string::npos || sign + 1 == text.size()) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not of the form {}", text, pattern));
  }
  return {text.substr(0, sign), text.substr(sign + 1)};
}

namespace {

ExitCode parse_and_run(const std::vector<std::string>& words, const std::string& version,
                       const std::function<void(Command&)>& declare) {
  CLI::App app("Consume Amazon Kinesis streams, alone or in a fleet that shares its table with Java KCL.", "tailrace");
  app.set_version_flag("--version", "tailrace " + version);
  app.get_formatter()->enable_footer_formatting(false);
  Command::Action chosen;
  Command root(app, chosen);
  declare(root);
  if (words == std::vector<std::string>{"--describe-commands"}) {
    JsonWriter description;
    describe(app, description);
    fmt::println("{}", description.take());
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

}  // namespace

ExitCode run_program(const std::vector<std::string>& words, const std::string& version,
                     const std::function<void(Command&)>& declare) {
  try {
    const ExitCode code = parse_and_run(words, version, declare);
    flush_stdout();
    return code;
  } catch (const Error& error) {
    print_failure(error.what());
    const bool bad_input = error.code() == Errc::invalid_argument || error.code() == Errc::limit_exceeded;
    return bad_input ? ExitCode::wrong_usage : ExitCode::failed;
  } catch (const std::exception& failure) {
    std::optional<Error> explained = stdout_failure_behind(failure);
    if (!explained) explained = shortage_behind(failure);
    print_failure(explained ? explained->what() : failure.what());
    return ExitCode::failed;
  }
}

}  // namespace tailrace::cli
