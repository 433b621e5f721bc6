#include <algorithm>

#include <fmt/format.h>

#include "base/runtime/event_loop.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/line_reader.hpp"
#include "cli/progress_line.hpp"
#include "producer/producer.hpp"

namespace tailrace::cli {
namespace {

constexpr std::ptrdiff_t max_key_characters = 256;

struct ProduceArguments {
  std::string stream;
  std::string file;
  std::string key_field;
  bool aggregate = false;
  std::optional<int64_t> shards;
  AwsOptions aws;
};

/// A name with dots in it is tried whole before it is taken for a path.
Json find_field(Json object, std::string_view path) {
  if (object.type() != Json::Type::object) return {};
  if (object[path] || !path.contains('.')) return object[path];
  const size_t dot = path.find('.');
  return find_field(object[path.substr(0, dot)], path.substr(dot + 1));
}

std::string key_of_line(std::string_view line, const std::string& field, const LineReader& input) {
  const auto refuse = [&](std::string_view problem) {
    return Error(Errc::invalid_argument, fmt::format("{} {}", input.where(), problem));
  };
  std::optional<JsonDocument> document;
  try {
    document.emplace(line);
  } catch (const Error&) {
    throw refuse("is not JSON, which --key-field needs each line to be");
  }
  const Json value = find_field(document->root(), field);
  if (!value) throw refuse(fmt::format("has no value for the key field '{}'", field));
  std::string key = value.type() == Json::Type::string ? std::string(value.text()) : value.dump();
  const auto characters = std::ranges::count_if(key, [](char byte) { return (byte & 0xC0) != 0x80; });
  if (characters == 0 || characters > max_key_characters)
    throw refuse("has a key that is not 1 to 256 characters long");
  return key;
}

class Production {
 public:
  Production(const ProduceArguments& arguments, LineReader& input, kinesis::Stream& stream)
      : arguments_(arguments), input_(input), stream_(stream), producer_(stream, arguments.aggregate) {}

  Task<> run() {
    if (arguments_.shards) co_await stream_.create(*arguments_.shards);
    const Result<> result = co_await attempt(add_lines());
    // What precedes a bad line is sent all the same, so that the user knows exactly where to resume.
    const bool bad_line =
        !result && (result.error().code() == Errc::invalid_argument || result.error().code() == Errc::limit_exceeded);
    if (!result && !bad_line) throw result.error();
    co_await producer_.flush();
    if (bad_line)
      throw Error(result.error().code(), result.error().what(),
                  count_ == 0 ? "nothing was sent" : fmt::format("the {} records before it were sent", count_));
    fmt::println(stderr, "sent {} records to {}", count_, stream_.name());
  }

 private:
  // Reading blocks the loop, which has nothing else to do meanwhile.
  Task<> add_lines() {
    const ProgressLine progress;
    for (bool more = true; more;) {
      if (input_.would_block()) co_await producer_.flush();
      more = input_.fill();
      while (const std::optional<std::string_view> line = input_.next()) {
        std::string key = arguments_.key_field.empty() ? "" : key_of_line(*line, arguments_.key_field, input_);
        co_await producer_.add(std::move(key), std::string(*line));
        if (++count_ % 1000 == 0) progress.show(fmt::format("read {} records", count_));
      }
    }
  }

  const ProduceArguments& arguments_;
  LineReader& input_;
  kinesis::Stream& stream_;
  kinesis::Producer producer_;
  size_t count_ = 0;
};

ExitCode run_produce(const ProduceArguments& arguments) {
  LineReader input(arguments.file, kinesis::max_record_bytes);
  const aws::Access access = aws::resolve_access(arguments.aws);
  EventLoop loop({.ca_bundle = access.ca_bundle});
  aws::Client client(loop, access, aws::kinesis);
  kinesis::Stream stream(client, arguments.stream);
  loop.run(Production(arguments, input, stream).run());
  return ExitCode::done;
}

}  // namespace

void declare_produce(Command& program) {
  const auto arguments = std::make_shared<ProduceArguments>();
  program
      .subcommand("produce", "Put each line of a file into a stream as a record",
                  "tailrace produce orders orders.jsonl --key-field customer.id")
      .option("STREAM", "", arguments->stream, "The stream's name or ARN")
      .required()
      .option("FILE", "", arguments->file, "A record on each line that is not blank; by default stdin")
      .option("--key-field", "PATH", arguments->key_field,
              "The JSON field that is the partition key; by default keys are random")
      .flag("--aggregate", arguments->aggregate, "Pack records bound for one shard together, in the KPL's format")
      .option("--create", "SHARDS", arguments->shards, "Create the stream with this many shards if it does not exist")
      .aws_options(arguments->aws)
      .action([arguments] { return run_produce(*arguments); });
}

}  // namespace tailrace::cli
