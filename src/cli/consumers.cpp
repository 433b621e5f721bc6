#include <fmt/format.h>

#include "cli/commands.hpp"
#include "kinesis/stream.hpp"
#include "runtime/event_loop.hpp"
#include "support/text.hpp"

namespace tailrace::cli {
namespace {

struct ConsumersArguments {
  std::string stream;
  std::string name;
  bool json = false;
  bool yes = false;
  AwsOptions aws;
};

Task<> print_consumers(kinesis::Stream& stream, const ConsumersArguments& arguments) {
  const std::vector<kinesis::StreamConsumer> consumers = co_await stream.list_consumers();
  if (consumers.empty()) fmt::println(stderr, "Stream '{}' has no fan-out consumers.", stream.name());
  for (const auto& [name, arn, status, created] : consumers) {
    if (arguments.json) {
      JsonWriter line;
      line.begin_object().member("name", name).member("status", status).member("createdAt", epoch_millis(created));
      fmt::println("{}", line.member("arn", arn).end_object().take());
    } else {
      fmt::println("{}", printable(fmt::format("{:<24}  {:<8}  {}  {}", name, status, format_time(created), arn)));
    }
  }
}

Task<> remove_consumer(kinesis::Stream& stream, const ConsumersArguments& arguments) {
  const std::optional<kinesis::StreamConsumer> consumer = co_await stream.find_consumer(arguments.name);
  if (!consumer) {
    throw Error(Errc::not_found, fmt::format("stream '{}' has no consumer '{}'", stream.name(), arguments.name),
                fmt::format("`tailrace consumers list {}` shows those it has", stream.name()));
  }
  if (arguments.yes) co_await stream.deregister_consumer(consumer->name);
  fmt::println(stderr, "{} {}", arguments.yes ? "Removed" : "Would remove", printable(consumer->arn));
  if (!arguments.yes) fmt::println(stderr, "Stop the workers that read as this consumer first, and then add --yes.");
}

void declare_stream_job(Command& command, const std::shared_ptr<ConsumersArguments>& arguments,
                        Task<> (*job)(kinesis::Stream&, const ConsumersArguments&)) {
  command.aws_options(arguments->aws).action([arguments, job] {
    const aws::Access access = aws::resolve_access(arguments->aws);
    EventLoop loop({.ca_bundle = access.ca_bundle});
    aws::Client client(loop, access, aws::kinesis);
    kinesis::Stream stream(client, arguments->stream);
    loop.run(job(stream, *arguments));
    return ExitCode::done;
  });
}

}  // namespace

void declare_consumers(Command& program) {
  const auto arguments = std::make_shared<ConsumersArguments>();
  Command group = program.subcommand("consumers", "List or remove a stream's fan-out consumers, which AWS bills for",
                                     "tailrace consumers list orders");
  Command listing = group.subcommand("list", "Print each consumer's name, status, time of registration and ARN",
                                     "tailrace consumers list orders --json");
  listing.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  declare_stream_job(listing.flag("--json", arguments->json, "Print a JSON object a line"), arguments, print_consumers);

  Command removal = group.subcommand("remove", "Deregister a consumer, which leaves its checkpoints as they are",
                                     "tailrace consumers remove orders billing --yes");
  removal.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  removal.option("NAME", "", arguments->name, "The consumer's name").required();
  declare_stream_job(removal.flag("--yes", arguments->yes, "Carry the plan out, instead of only printing it"),
                     arguments, remove_consumer);
}

}  // namespace tailrace::cli
