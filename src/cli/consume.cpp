#include <algorithm>

#include "cli/commands.hpp"
#include "cli/listener.hpp"
#include "cli/print_handler.hpp"
#include "cli/process_set_up.hpp"
#include "cli/program_log.hpp"
#include "cli/setting_flags.hpp"
#include "cli/sink_flags.hpp"
#include "cli/start_flag.hpp"
#include "cli/stop_signals.hpp"
#include "consumer/configure.hpp"
#include "fleet/start_up.hpp"
#include "tables/sinks/pipeline.hpp"

namespace tailrace::cli {
namespace {

/// What leaving the fleet can take beyond the handlers' grace.
constexpr Duration consume_stop_margin = 8s;

struct ConsumeArguments {
  ConsumerOptions options;
  std::vector<std::string> streams;
  std::vector<std::string> retired;
  bool multi_stream = false;
  std::string from;
  std::string format = "raw";
  std::optional<int64_t> count;
  bool until_caught_up = false;
  bool fan_out = false;
  std::string listen;
  SettingFlags settings;
  SinkFlags sink;
};

void choose_streams(ConsumeArguments& arguments) {
  ConsumerOptions& options = arguments.options;
  if (!arguments.from.empty()) options.start = parse_start("--from", arguments.from);
  if (arguments.streams.size() == 1 && arguments.retired.empty() && !arguments.multi_stream &&
      std::ranges::count(arguments.streams.front(), ':') != 2) {
    options.stream = arguments.streams.front();
    return;
  }
  for (const std::string& stream : arguments.streams) options.streams.push_back({stream, options.start});
  for (const std::string& stream : arguments.retired) options.streams.push_back({.stream = stream, .retired = true});
}

consumer::WorkerConfig configure_worker(ConsumeArguments& arguments) {
  Settings settings = arguments.settings.read();
  configure_log(settings.log_format, settings.log_level);
  if (arguments.count) settings.stop_after_records = *arguments.count;
  if (arguments.until_caught_up) settings.stop_when_caught_up = true;
  if (arguments.fan_out) settings.retrieval_mode = RetrievalMode::fan_out;
  if (settings.checkpoint_mode != CheckpointMode::automatic) {
    throw Error(Errc::invalid_argument, "consume would never checkpoint with checkpointMode=explicit",
                "leave it automatic");
  }
  settings.handler_threads = 1;
  choose_streams(arguments);
  return consumer::configure(arguments.options, settings);
}

Task<> check_sink(Runtime& runtime, sinks::Pipeline& sink, const Settings& settings, const Logger& log) {
  bool was_answered = false;
  const auto check = [&]() -> Task<> {
    const Result<> checked = co_await attempt(sink.check());
    if (checked) co_return;
    was_answered |= !checked.error().service_code().empty();
    throw Error(checked.error());
  };
  co_await fleet::wait_through_passing_faults(runtime, log, settings.startup_timeout, check,
                                              [&] { return !was_answered; });
}

ExitCode run_consume(ConsumeArguments& arguments) {
  keep_heap_small();
  StopSignals signals;  // Outlives the loop, whose end waits for a write that may be blocked.
  consumer::WorkerConfig config = configure_worker(arguments);
  const Logger log(config.log, config.settings.log_level);
  const Listener listener(arguments.listen, config.published, log);
  const OutputFormat format = arguments.format == "json" ? OutputFormat::json : OutputFormat::raw;

  EventLoop loop(consumer::loop_options_for(config));
  const std::unique_ptr<sinks::Pipeline> sink = arguments.sink.open(loop, arguments.options.aws, config.log);
  if (sink) {
    loop.run(check_sink(loop, *sink, config.settings, log));
    config.metrics = [&sink] { return sink->metrics(); };
  }
  std::optional<Printer> printer;
  std::optional<consumer::Worker> worker;
  bool pipe_is_closed = false;
  const auto on_write_failure = [&](std::error_code failure) {
    if (failure != std::errc::broken_pipe)
      return worker->fail(std::make_exception_ptr(Error(Errc::io, "cannot write to stdout: " + failure.message())));
    if (!std::exchange(pipe_is_closed, true) && !config.application.empty())
      log.warning("stdout's reader has gone, so what it took last is not checkpointed, and will be printed again");
    worker->request_stop();
  };
  // A run with a set end must not reach it while batches are still waiting to be written.
  const bool read_ahead = !config.settings.stop_when_caught_up && config.settings.stop_after_records == 0;
  printer.emplace(loop, PrintOptions{format, !config.application.empty(), read_ahead}, on_write_failure);
  const consumer::HandlerFactory print = [&](consumer::Progress& progress) {
    return std::make_unique<PrintHandler>(*printer, progress);
  };
  const consumer::HandlerFactory land = [&](consumer::Progress&) { return sink->handler(read_ahead); };
  worker.emplace(loop, config, sink ? land : print);
  const auto stop = [&](Duration patience) {
    worker->request_stop();
    printer->stop(patience);
    if (sink) sink->abandon_after(patience);
  };
  signals.run(loop, worker->run(), {config, stop, consume_stop_margin});
  if (sink) log.info("the sink used {} write units", sink->stats().write_units);
  return ExitCode::done;
}

}  // namespace

void declare_consume(Command& program) {
  const auto arguments = std::make_shared<ConsumeArguments>();
  Command command = program.subcommand(
      "consume", "Print a stream's records or land them in a table, alone or as one worker of a fleet",
      "tailrace consume orders --app billing --from oldest");
  command.option("STREAM", "", arguments->streams, "Each stream's name, ARN or identifier ACCOUNT:NAME:EPOCH")
      .required()
      .flag("--multi-stream", arguments->multi_stream,
            "Use KCL's multi-stream format, as several streams or an identifier do")
      .option("--retire", "STREAM", arguments->retired,
              "A stream that is no longer read, whose leases may go; see formerStreamsLeasesDeletionStrategy")
      .option("--app", "NAME", arguments->options.application,
              "Join this application's fleet, and keep checkpoints in its table")
      .option("--worker-id", "ID", arguments->options.worker_id,
              "This worker's id, unique in the fleet; by default random")
      .option("--from", "oldest|latest|TIME", arguments->from,
              "Where to begin if there are no checkpoints; by default oldest with --app, and otherwise latest")
      .choice("--format", {"raw", "json"}, arguments->format,
              "The data and a newline (default), or a JSON object a line")
      .option("--count", "N", arguments->count, "Stop after this many records")
      .flag("--until-caught-up", arguments->until_caught_up, "Stop at the tip of the stream")
      .flag("--fan-out", arguments->fan_out, "Have records pushed by enhanced fan-out, which AWS bills separately");
  command.option("--listen", "HOST:PORT", arguments->listen, Listener::help);
  arguments->sink.declare(command);
  arguments->settings.declare(command);
  command.aws_options(arguments->options.aws).action([arguments] { return run_consume(*arguments); });
}

}  // namespace tailrace::cli
