#include <fmt/format.h>
#include <unistd.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "cli/status_report.hpp"
#include "cli/status_screen.hpp"

namespace tailrace::cli {
namespace {

using admin::FleetStatus;

struct StatusArguments {
  ApplicationArguments application;
  std::string stream;
  std::optional<int64_t> stall_seconds;
  bool json = false;
  bool watch = false;
  bool check = false;

  void print(const FleetStatus& status) const { json ? fmt::println("{}", to_json(status)) : print_status(status); }
};

/// A failure of the first scan ends the command. Later ones are shown, and it tries again.
void watch(admin::StatusMonitor monitor, const StatusArguments& arguments) {
  std::optional<FleetStatus> status = monitor.next();
  if (!arguments.json && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1)
    return show_on_screen(arguments.application.name, std::move(*status), monitor);
  const auto print = [&] {
    arguments.print(*status);
    if (!arguments.json) fmt::println("");
    flush_stdout();
  };
  while (!status || print_while_read(print)) {
    status.reset();
    try {
      status = monitor.next();
    } catch (const Error& error) {
      fmt::println(stderr, "tailrace: {}", error.what());
    }
  }
}

FleetStatus read_status_with_progress(const admin::Application& application, const admin::StatusOptions& options) {
  const ProgressLine progress;
  progress.show("Measuring the lag");
  return application.status(options, [&](const FleetStatus& so_far) {
    progress.show(fmt::format("Watching for signs of life: {} to go", so_far.undecided));
  });
}

ExitCode show_status(const StatusArguments& arguments) {
  refuse_if(arguments.watch && arguments.check, "--watch never ends, so --check would have no exit code",
            "use one of them");
  const admin::Application application = arguments.application.open();
  admin::StatusOptions options{.stream = arguments.stream};
  if (arguments.stall_seconds) options.stall_after = std::chrono::seconds(*arguments.stall_seconds);
  if (arguments.watch) {
    watch(application.monitor(options), arguments);
    return ExitCode::done;
  }

  const FleetStatus status = read_status_with_progress(application, options);
  arguments.print(status);
  return arguments.check && !status.problems.empty() ? ExitCode::problem_found : ExitCode::done;
}

}  // namespace

void declare_status(Command& program) {
  const auto arguments = std::make_shared<StatusArguments>();
  Command command = program.subcommand("status", "Show a fleet's workers, lag and problems; it only reads",
                                       "tailrace status billing --watch");
  arguments->application.declare(command)
      .option("--stream", "NAME", arguments->stream,
              "The stream, if only Java workers have used the table; or one of many, to show it alone")
      .option("--stall-after", "SECONDS", arguments->stall_seconds,
              "The lag from which a checkpoint that stands still is a problem; 300 by default")
      .flag("--json", arguments->json, "Print one JSON object; with --watch, one a line")
      .flag("--watch", arguments->watch, "Keep a live view, with the worst shards first")
      .flag("--check", arguments->check, "Exit with 3 if there is a problem")
      .action([arguments] { return show_status(*arguments); });
}

}  // namespace tailrace::cli
