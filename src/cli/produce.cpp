#include <cerrno>
#include <cstdio>
#include <memory>

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/progress_line.hpp"
#include "tailrace/producer.hpp"

namespace tailrace::cli {
namespace {

struct ProduceArguments {
  ProducerOptions options;
  std::string file;
  std::string key_field;
  std::string format = "raw";
};

uint64_t send_with_progress(Producer& producer, LineInput input) {
  const ProgressLine progress;
  input.on_progress = [&](uint64_t records) { progress.show(fmt::format("read {} records", records)); };
  return send_lines(producer, input);
}

ExitCode run_produce(const ProduceArguments& arguments) {
  // The file is opened first, so that a mistyped name creates no stream.
  LineInput input{.key_field = arguments.key_field,
                  .format = arguments.format == "json" ? LineInput::Format::json : LineInput::Format::raw};
  std::unique_ptr<FILE, int (*)(FILE*)> file(nullptr, std::fclose);
  if (!is_standard_input(arguments.file)) {
    file.reset(std::fopen(arguments.file.c_str(), "rbe"));
    if (!file) throw unreadable_input(arguments.file, errno);
    input.descriptor = fileno(file.get());
    input.name = "'" + arguments.file + "'";
  }
  Producer producer(arguments.options);
  const uint64_t records = send_with_progress(producer, input);
  fmt::println(stderr, "sent {} records to {}", records, producer.stream_name());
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
              "The JSON field that is the partition key; by default keys are random")
      .flag("--aggregate", options.aggregate, "Pack records bound for one shard together, in the KPL's format")
      .option("--create", "SHARDS", options.create_with_shards,
              "Create the stream with this many shards if it does not exist")
      .aws_options(options.aws)
      .action([arguments] { return run_produce(*arguments); });
}

}  // namespace tailrace::cli
