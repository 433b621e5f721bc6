#include <fmt/format.h>
#include <unistd.h>

#include "admin/status/inspector.hpp"
#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "cli/status_report.hpp"
#include "cli/status_screen.hpp"

namespace tailrace::cli {
namespace {

using inspection::FleetStatus;
using inspection::Inspector;

/// In a live view, the shards that one look has no time for are measured by the next.
constexpr Duration time_for_lag = 2s;
constexpr int64_t most_stall_seconds = int64_t{365} * 24 * 3600;

struct StatusArguments {
  ApplicationArguments application;
  std::string stream;
  std::optional<int64_t> stall_seconds;
  bool json = false;
  bool watch = false;
  bool check = false;

  void print(const FleetStatus& status) const { (json ? print_status_as_json : print_status)(status); }
};

Task<FleetStatus> look_again(Inspector& inspector) {
  co_await inspector.rest();
  co_return co_await inspector.look(time_for_lag);
}

Task<> watch(Runtime& runtime, Inspector& inspector, const StatusArguments& arguments) {
  Result<FleetStatus> status = co_await inspector.look(time_for_lag);
  if (!arguments.json && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1) {
    co_return co_await show_on_screen(runtime, arguments.application.name, std::move(*status),
                                      [&inspector] { return look_again(inspector); });
  }
  for (;;) {
    if (status) {
      const bool has_reader = print_while_read([&] {
        arguments.print(*status);
        if (!arguments.json) fmt::println("");
        flush_stdout();
      });
      if (!has_reader) co_return;
    } else {
      fmt::println(stderr, "tailrace: {}", status.error().what());
    }
    status = co_await attempt(look_again(inspector));
  }
}

FleetStatus conclude(EventLoop& loop, Inspector& inspector) {
  const ProgressLine progress;
  progress.show("Measuring the lag");
  return loop.run(inspector.conclude([&](const FleetStatus& so_far) {
    progress.show(fmt::format("Watching for signs of life: {} to go", so_far.undecided));
  }));
}

ExitCode show_status(const StatusArguments& arguments) {
  if (arguments.watch && arguments.check)
    throw Error(Errc::invalid_argument, "--watch never ends, so --check would have no exit code", "use one of them");
  Application app(arguments.application);
  aws::Client kinesis(app.loop, app.access, aws::kinesis);
  inspection::InspectionOptions options{.stream = arguments.stream};
  if (arguments.stall_seconds)
    options.stall_time = std::chrono::seconds(std::min(*arguments.stall_seconds, most_stall_seconds));
  Inspector inspector(app.tables, kinesis, app.settings, options);
  if (arguments.watch) {
    app.loop.run(watch(app.loop, inspector, arguments));
    return ExitCode::done;
  }

  const FleetStatus status = conclude(app.loop, inspector);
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
