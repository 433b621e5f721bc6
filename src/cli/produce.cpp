#include <cerrno>
#include <cstdio>
#include <memory>

#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/interruption.hpp"
#include "cli/listener.hpp"
#include "cli/program_log.hpp"
#include "cli/progress_line.hpp"
#include "tailrace/producer_lines.hpp"

namespace tailrace::cli {
namespace {

struct ProduceArguments {
  // A pause in the input ends the linger, so a long one costs no time and makes fuller calls.
  ProducerOptions options{.linger = std::chrono::milliseconds(200), .single_shard_order = true};
  std::string file;
  std::string key_field;
  std::string format = "raw";
  std::optional<double> rate;
  std::optional<int64_t> from_line;
  std::string listen;
};

uint64_t send_with_progress(Producer& producer, LineInput input) {
  const ProgressLine progress;
  input.on_progress = [&](uint64_t records) { progress.show(fmt::format("sent {} records", records)); };
  return send_lines(producer, input);
}

// A pipe may give other lines the next time, as `consume` does when it reads several shards.
Error with_way_to_go_on(const UnfinishedInput& error, const LineInput& input) {
  if (error.next_line() == input.first_line) return {error.code(), error.cause(), error.remedy(), error.service_code()};
  struct stat status{};
  const bool is_file = ::fstat(input.descriptor, &status) == 0 && S_ISREG(status.st_mode);
  return {error.code(), error.cause(),
          fmt::format("{}; {}go on with --from-line {}", error.remedy(),
                      is_file ? "" : "only if the input repeats the same lines in the same order, ", error.next_line()),
          error.service_code()};
}

ExitCode run_produce(const ProduceArguments& arguments) {
  // The file is opened first, so that a mistyped name creates no stream.
  LineInput input{.key_field = arguments.key_field,
                  .format = arguments.format == "json" ? LineInput::Format::json : LineInput::Format::raw,
                  .first_line = static_cast<uint64_t>(arguments.from_line.value_or(1)),
                  .records_per_second = arguments.rate,
                  .is_interrupted = Interruption::has_come};
  std::unique_ptr<FILE, int (*)(FILE*)> file(nullptr, std::fclose);
  if (!is_standard_input(arguments.file)) {
    file.reset(std::fopen(arguments.file.c_str(), "rbe"));
    if (!file) throw unreadable_input(arguments.file, errno);
    input.descriptor = fileno(file.get());
    input.name = "'" + arguments.file + "'";
  }
  Producer producer(arguments.options);
  const auto listener = start_listener(arguments.listen, producer);
  const Interruption interruption;
  try {
    const uint64_t records = send_with_progress(producer, input);
    fmt::println(stderr, "sent {} records to {}", records, producer.stream_name());
  } catch (const UnfinishedInput& unfinished) {
    if (!Interruption::has_come()) throw with_way_to_go_on(unfinished, input);
    print_failure(with_way_to_go_on(unfinished, input));
    Interruption::end_process();
  }
  return ExitCode::done;
}

}  // namespace

void declare_produce(Command& program) {
  const auto arguments = std::make_shared<ProduceArguments>();
  ProducerOptions& options = arguments->options;
  program
      .subcommand("produce", "Put each line of a file into a stream as a record",
                  "tailrace produce orders orders.jsonl --key-field customer.id")
      .option("STREAM", "", options.stream, "The stream's name or ARN")
      .required()
      .option("FILE", "", arguments->file, "A record on each line that is not blank; by default stdin")
      .choice("--format", {"raw", "json"}, arguments->format,
              "Each line is the data (default), or a record as `consume --format json` prints it")
      .option("--key-field", "PATH", arguments->key_field,
              "The JSON field that is the partition key; by default records are spread evenly, in no order")
      .flag("--aggregate", options.aggregate, "Pack records bound for one shard together, in the KPL's format")
      .option("--rate", "N", arguments->rate,
              "Send at most this many records a second; by default all that the stream takes")
      .option("--from-line", "N", arguments->from_line,
              "Begin at this line, to go on after a failure or an interruption")
      .option("--create", "SHARDS", options.create_with_shards,
              "Create the stream with this many shards if it does not exist")
      .option("--listen", "HOST:PORT", arguments->listen, listen_help)
      .aws_options(options.aws)
      .action([arguments] { return run_produce(*arguments); });
}

}  // namespace tailrace::cli
