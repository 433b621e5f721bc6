#include <fmt/format.h>

#include "base/environment.hpp"
#include "cli/commands.hpp"
#include "cli/listener.hpp"
#include "cli/process_set_up.hpp"
#include "cli/program_log.hpp"
#include "cli/setting_flags.hpp"
#include "cli/stop_signals.hpp"
#include "consumer/configure.hpp"
#include "consumer/multilang/daemon.hpp"
#include "consumer/multilang/effective_config.hpp"
#include "consumer/multilang/launcher.hpp"

namespace tailrace::cli {
namespace {

/// What leaving the fleet and seeing the children out can take beyond their grace.
constexpr Duration daemon_stop_margin = 16s;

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

multilang::Config read_daemon_config(const MultilangArguments& arguments) {
  const std::string& name = arguments.named_file.empty() ? arguments.file : arguments.named_file;
  if (name.empty()) throw Error(Errc::invalid_argument, "no properties file was named", "run: tailrace multilang FILE");
  const std::string file = multilang::find_properties_file(name, arguments.class_path);
  std::vector<Property> properties = read_properties(file);
  for (const std::string& assignment : arguments.assignments) {
    auto [key, value] = parse_set_flag(assignment);
    properties.push_back({key, value});
  }
  return multilang::read_config(properties, file);
}

void log_notes(const MultilangArguments& arguments, const multilang::Config& config, const Logger& log) {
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
  multilang::Reaper::prepare_process();
  StopSignals signals;
  const multilang::Config config = read_daemon_config(arguments);
  configure_log(config.settings.log_format, config.settings.log_level);
  const Logger log(log_to_stderr(config.settings.log_format), config.settings.log_level);
  log_notes(arguments, config, log);
  const consumer::WorkerConfig worker =
      multilang::worker_config(config, arguments.aws, multilang::read_jvm_options(arguments.jvm_options, log));
  if (arguments.print_settings) {
    fmt::print("{}", multilang::describe(config, worker));
    return ExitCode::done;
  }
  multilang::find_program(config.child.command.front());  // Before any lease is taken from a worker that can serve it.
  const Listener listener(arguments.listen, worker.published, log);

  EventLoop loop(consumer::loop_options_for(worker));
  multilang::Daemon daemon(loop, config.child, worker);
  signals.run(loop, daemon.run(), {worker, [&daemon](Duration) { daemon.request_stop(); }, daemon_stop_margin});
  return ExitCode::done;
}

}  // namespace

void declare_multilang(Command& program) {
  const auto arguments = std::make_shared<MultilangArguments>();
  program
      .subcommand("multilang", "Run a Python, Node, Ruby or .NET record processor, in place of KCL's MultiLangDaemon",
                  "tailrace multilang app.properties")
      .option("FILE", "", arguments->file, "The daemon's properties file")
      .option("-p,--properties-file,--config", "FILE", arguments->named_file, "Another way to name that file")
      .option("--set", "KEY=VALUE", arguments->assignments, "Override a key of that file")
      .flag("--print-settings", arguments->print_settings, "Print the effective settings, secrets hidden, and stop")
      .option("-l,--log-configuration", "FILE", arguments->log_configuration,
              "Ignored, so that Java's command line still works")
      .option("--class-path", "PATH", arguments->class_path, "Folders to look for the file in first")
      .option("--jvm-option", "OPTION", arguments->jvm_options,
              "An option meant for java; only -Daws.* for access keys, region and profile count")
      .option("--listen", "HOST:PORT", arguments->listen, Listener::help)
      .aws_options(arguments->aws)
      .action([arguments] { return run_daemon(*arguments); });
}

}  // namespace tailrace::cli
