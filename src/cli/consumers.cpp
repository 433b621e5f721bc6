#include <fmt/format.h>

#include "aws/kinesis/stream.hpp"
#include "base/runtime/event_loop.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "source/kinesis/leftovers.hpp"
#include "source/kinesis/temporary_name.hpp"

namespace tailrace::cli {
namespace {

struct ConsumersArguments {
  std::string stream;
  std::string name;
  bool json = false;
  bool yes = false;
  AwsOptions aws;
};

using kinesis::Registrant;

std::string_view name_of_reader(Registrant registrant) {
  if (registrant == Registrant::unknown) return "unknown";
  return registrant == Registrant::alive ? "alive" : "dead";
}

std::string_view remark_on(Registrant registrant) {
  if (registrant == Registrant::application) return "";
  if (registrant == Registrant::unknown) return "  (temporary; may be a leftover)";
  return registrant == Registrant::alive ? "  (temporary; in use)" : "  (leftover of a crashed reader)";
}

Task<> print_consumers(kinesis::Stream& stream, const ConsumersArguments& arguments) {
  const std::vector<kinesis::StreamConsumer> consumers = co_await stream.list_consumers();
  if (consumers.empty()) fmt::println(stderr, "Stream '{}' has no fan-out consumers.", stream.name());
  bool has_suspects = false;
  for (const auto& [name, arn, status, created] : consumers) {
    const Registrant registrant = kinesis::registrant_of(name, stream.client().runtime());
    has_suspects |= status != "DELETING" && (registrant == Registrant::dead || registrant == Registrant::unknown);
    if (arguments.json) {
      JsonWriter line;
      line.begin_object().member("name", name).member("status", status).member("createdAt", epoch_millis(created));
      line.member("arn", arn).member("temporary", registrant != Registrant::application);
      if (registrant != Registrant::application) line.member("reader", name_of_reader(registrant));
      fmt::println("{}", line.end_object().take());
    } else {
      fmt::println("{}", printable(fmt::format("{:<24}  {:<8}  {}  {}{}", name, status, format_time(created), arn,
                                               status == "DELETING" ? "" : remark_on(registrant))));
    }
  }
  if (has_suspects && !arguments.json)
    fmt::println(stderr, "AWS bills for leftovers too. `tailrace consumers prune {}` removes them.", arguments.stream);
}

Task<> prune_consumers(kinesis::Stream& stream, const ConsumersArguments& arguments) {
  size_t suspects = 0;
  for (const kinesis::StreamConsumer& each : co_await stream.list_consumers()) {
    const Registrant registrant = kinesis::registrant_of(each.name, stream.client().runtime());
    if (each.status == "DELETING" || (registrant != Registrant::dead && registrant != Registrant::unknown)) continue;
    ++suspects;
    fmt::println(stderr, "{} {}{}", arguments.yes ? "Removing" : "Would remove", printable(each.name),
                 registrant == Registrant::dead ? "" : " if a test, of a minute or two, shows no reader");
  }
  if (suspects == 0) {
    fmt::println(stderr, "Stream '{}' has no leftover consumers.", stream.name());
  } else if (!arguments.yes) {
    fmt::println(stderr, "Add --yes to do so.");
  } else {
    bool failed = false;
    const Logger log([&](LogLevel level, std::string_view line) {
      failed |= level >= LogLevel::warning;
      fmt::println(stderr, "{}", line);
    });
    const size_t removed = co_await kinesis::remove_leftovers(stream, log, kinesis::Evidence::seems_unused);
    fmt::println(stderr, "Removed {} of {}.", removed, suspects);
    if (failed) throw Error(Errc::rejected, "not every consumer could be tested and removed", "see the lines above");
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
  Command listing =
      group.subcommand("list", "Print each consumer's name, status, time of registration and ARN, and mark leftovers",
                       "tailrace consumers list orders --json");
  listing.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  declare_stream_job(listing.flag("--json", arguments->json, "Print a JSON object a line"), arguments, print_consumers);

  Command pruning = group.subcommand("prune", "Remove the temporary consumers that crashed plain readers have left",
                                     "tailrace consumers prune orders --yes");
  pruning.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  declare_stream_job(pruning.flag("--yes", arguments->yes, "Carry the plan out, instead of only printing it"),
                     arguments, prune_consumers);

  Command removal = group.subcommand("remove", "Deregister a consumer, which leaves its checkpoints as they are",
                                     "tailrace consumers remove orders billing --yes");
  removal.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  removal.option("NAME", "", arguments->name, "The consumer's name").required();
  declare_stream_job(removal.flag("--yes", arguments->yes, "Carry the plan out, instead of only printing it"),
                     arguments, remove_consumer);
}

}  // namespace tailrace::cli
