#include <algorithm>

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "tailrace/fan_out_consumers.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct ConsumersArguments {
  std::string stream;
  std::string name;
  bool json = false;
  bool yes = false;
  AwsOptions aws;
};

std::string_view remark_on(const FanOutConsumer& consumer) {
  if (consumer.registrant == Registrant::application || consumer.status == "DELETING") return "";
  if (consumer.registrant == Registrant::unknown) return "  (temporary; may be a leftover)";
  return consumer.registrant == Registrant::alive ? "  (temporary; in use)" : "  (leftover of a crashed reader)";
}

void print_consumers(FanOutConsumers& consumers, const ConsumersArguments& arguments) {
  const std::vector<FanOutConsumer> all = consumers.list();
  if (all.empty()) fmt::println(stderr, "Stream '{}' has no fan-out consumers.", consumers.stream_name());
  for (const FanOutConsumer& each : all) {
    fmt::println("{}", arguments.json ? to_json(each)
                                      : printable(fmt::format("{:<24}  {:<8}  {}  {}{}", each.name, each.status,
                                                              format_time(each.created), each.arn, remark_on(each))));
  }
  if (!arguments.json && std::ranges::any_of(all, &FanOutConsumer::may_be_leftover))
    fmt::println(stderr, "AWS bills for leftovers too. `tailrace consumers prune {}` removes them.", arguments.stream);
}

void prune_consumers(FanOutConsumers& consumers, const ConsumersArguments& arguments) {
  size_t suspects = 0;
  for (const FanOutConsumer& each : consumers.list()) {
    if (!each.may_be_leftover()) continue;
    ++suspects;
    fmt::println(stderr, "{} {}{}", arguments.yes ? "Removing" : "Would remove", printable(each.name),
                 each.registrant == Registrant::dead ? "" : " if a test, of a minute or two, shows no reader");
  }
  if (suspects == 0) {
    fmt::println(stderr, "Stream '{}' has no leftover consumers.", consumers.stream_name());
  } else if (!arguments.yes) {
    fmt::println(stderr, "Add --yes to do so.");
  } else {
    bool failed = false;
    const size_t removed = consumers.remove_leftovers([&](LogLevel level, std::string_view line) {
      failed |= level >= LogLevel::warning;
      fmt::println(stderr, "{}", line);
    });
    fmt::println(stderr, "Removed {} of {}.", removed, suspects);
    if (failed) throw Error(Errc::rejected, "not every consumer could be tested and removed", "see the lines above");
  }
}

void remove_consumer(FanOutConsumers& consumers, const ConsumersArguments& arguments) {
  const std::optional<FanOutConsumer> consumer = consumers.find(arguments.name);
  if (!consumer) {
    const std::string& stream = consumers.stream_name();
    throw Error(Errc::not_found, fmt::format("stream '{}' has no consumer '{}'", stream, arguments.name),
                fmt::format("`tailrace consumers list {}` shows those it has", stream));
  }
  if (arguments.yes) consumers.remove(consumer->name);
  fmt::println(stderr, "{} {}", arguments.yes ? "Removed" : "Would remove", printable(consumer->arn));
  if (!arguments.yes) fmt::println(stderr, "Stop the workers that read as this consumer first, and then add --yes.");
}

void declare_stream_job(Command& command, const std::shared_ptr<ConsumersArguments>& arguments,
                        void (*job)(FanOutConsumers&, const ConsumersArguments&)) {
  command.aws_options(arguments->aws).action([arguments, job] {
    FanOutConsumers consumers(arguments->stream, arguments->aws);
    job(consumers, *arguments);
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
  declare_stream_job(pruning.yes_flag(arguments->yes), arguments, prune_consumers);

  Command removal = group.subcommand("remove", "Deregister a consumer, which leaves its checkpoints as they are",
                                     "tailrace consumers remove orders billing --yes");
  removal.option("STREAM", "", arguments->stream, "The stream's name or ARN").required();
  removal.option("NAME", "", arguments->name, "The consumer's name").required();
  declare_stream_job(removal.yes_flag(arguments->yes), arguments, remove_consumer);
}

}  // namespace tailrace::cli
