#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/heap.hpp"
#include "cli/listener.hpp"
#include "cli/stop_signals.hpp"
#include "consumer/configure.hpp"
#include "multilang/daemon.hpp"
#include "multilang/launcher.hpp"
#include "support/environment.hpp"
#include "support/text.hpp"

namespace tailrace::cli {
namespace {

/// What leaving the fleet and seeing the children out can take beyond their grace.
constexpr Duration stop_margin = 16s;

struct MultilangArguments {
  std::string file;
  std::string named_file;
  std::string log_configuration;
  std::string class_path = environment_variable("CLASSPATH").value_or("");
  std::vector<std::string> jvm_options;
  std::vector<std::string> assignments;
  bool print_settings = false;
  std::string listen;
  AwsOptions aws;
};

multilang::Config read_config(const MultilangArguments& arguments) {
  const std::string& name = arguments.named_file.empty() ? arguments.file : arguments.named_file;
  if (name.empty()) throw Error(Errc::invalid_argument, "no properties file was named", "run: tailrace multilang FILE");
  const std::string file = multilang::find_properties_file(name, arguments.class_path);
  std::vector<Property> properties = read_properties(file);
  for (const std::string_view assignment : arguments.assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) throw Error(Errc::invalid_argument, "--set takes KEY=VALUE");
    properties.push_back({std::string(trim(assignment.substr(0, equals))), std::string(assignment.substr(equals + 1))});
  }
  return multilang::read_config(properties, file);
}

/// These choose an identity in Java, so that to pass over one would be to sign as somebody else.
void refuse_unsupported_identity(const std::string& option) {
  static const std::map<std::string_view, std::string_view> variables = {
      {"-Daws.configFile", "AWS_CONFIG_FILE"},
      {"-Daws.sharedCredentialsFile", "AWS_SHARED_CREDENTIALS_FILE"},
      {"-Daws.roleArn", "AWS_ROLE_ARN"},
      {"-Daws.webIdentityTokenFile", "AWS_WEB_IDENTITY_TOKEN_FILE"},
      {"-Daws.containerCredentialsFullUri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
      {"-Daws.containerCredentialsPath", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
  };
  if (const auto found = variables.find(option); found != variables.end()) {
    throw Error(Errc::invalid_argument, fmt::format("{} is not read here", option),
                fmt::format("set {} in its place", found->second));
  }
}

multilang::SystemProperties read_jvm_options(const std::vector<std::string>& options, const Logger& log) {
  const auto used = split("aws.accessKeyId aws.secretAccessKey aws.sessionToken aws.region aws.profile", ' ');
  multilang::SystemProperties system;
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    refuse_unsupported_identity(name);
    if (name.starts_with("-D") && name != option && std::ranges::contains(used, name.substr(2))) {
      system[name.substr(2)] = option.substr(name.size() + 1);
    } else {
      log.info("{} has no meaning here: it is for the JVM", name);
    }
  }
  return system;
}

void report(const MultilangArguments& arguments, const multilang::Config& config, const Logger& log) {
  if (!arguments.named_file.empty() && !arguments.file.empty())
    log.warning("'{}' is ignored, because --properties-file is given too", arguments.file);
  if (!arguments.log_configuration.empty())
    log.info("--log-configuration has no meaning here: the log goes to stderr, and logLevel sets its detail");
  for (const auto& [level, text] : config.notes) {
    if (level == LogLevel::warning) log.warning("{}", text);
    if (level == LogLevel::info) log.info("{}", text);
  }
}

ExitCode run_daemon(const MultilangArguments& arguments) {
  keep_heap_small();
  StopSignals::block();
  multilang::Reaper::prepare_process();
  const multilang::Config config = read_config(arguments);
  log_failure_as(config.settings.log_format);
  const Logger log(log_to_stderr(config.settings.log_format), config.settings.log_level);
  report(arguments, config, log);
  const consumer::WorkerConfig worker =
      multilang::worker_config(config, arguments.aws, read_jvm_options(arguments.jvm_options, log));
  if (arguments.print_settings) {
    fmt::print("{}", multilang::describe(config, worker));
    return ExitCode::done;
  }
  multilang::find_program(config.child.command.front());  // Before any lease is taken from a worker that can serve it.
  const Listener listener(arguments.listen, worker.board, log);

  std::optional<StopSignals> signals;  // Outlives the loop, whose end waits for a credential source.
  EventLoop loop(consumer::loop_options_for(worker));
  multilang::Daemon daemon(loop, config.child, worker);
  signals.emplace([&daemon, mailbox = loop.mailbox()] { mailbox->post([&daemon] { daemon.request_stop(); }); },
                  config.settings.shutdown_grace + stop_margin);
  loop.run(daemon.run());
  return ExitCode::done;
}

}  // namespace

void declare_multilang(Command& program) {
  const auto arguments = std::make_shared<MultilangArguments>();
  program
      .subcommand("multilang", "Run a Python, Node, Ruby or .NET record processor, in place of KCL's MultiLangDaemon",
                  "tailrace multilang app.properties")
      .option("FILE", "", arguments->file, "The daemon's properties file")
      .option("-p,--properties-file,--config", "FILE", arguments->named_file, "The same")
      .option("--set", "KEY=VALUE", arguments->assignments, "Override a key of that file")
      .flag("--print-settings", arguments->print_settings, "Print the effective settings, secrets hidden, and stop")
      .option("-l,--log-configuration", "FILE", arguments->log_configuration, "Accepted as by Java, and not used")
      .option("--class-path", "PATH", arguments->class_path, "Folders to look for the file in first")
      .option("--jvm-option", "OPTION", arguments->jvm_options, "Only -Daws.* keys, region and profile are used")
      .option("--listen", "HOST:PORT", arguments->listen, Listener::help)
      .aws_options(arguments->aws)
      .action([arguments] { return run_daemon(*arguments); });
}

}  // namespace tailrace::cli
