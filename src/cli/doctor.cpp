#include "tailrace/doctor.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/doctor_report.hpp"
#include "cli/setting_flags.hpp"
#include "cli/sink_flags.hpp"
#include "cli/start_flag.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

struct DoctorArguments {
  doctor::JobOptions job;
  std::string from;
  bool fan_out = false;
  bool json = false;
  bool policy = false;
  SettingFlags settings;
  SinkFlags sink;
};

doctor::JobOptions read_job(const DoctorArguments& arguments) {
  doctor::JobOptions job = arguments.job;
  if (!arguments.from.empty()) job.start = parse_start("--from", arguments.from);
  job.settings = arguments.settings.values();
  if (arguments.fan_out) job.settings["retrievalMode"] = "FANOUT";
  const SinkOptions sink = arguments.sink.read(job.aws, {});
  if (const auto* dynamodb = std::get_if<DynamoDbSinkOptions>(&sink)) job.dynamodb_sink = *dynamodb;
  if (const auto* keyspaces = std::get_if<KeyspacesSinkOptions>(&sink)) job.keyspaces_sink = *keyspaces;
  return job;
}

ExitCode run_doctor(const DoctorArguments& arguments) {
  const doctor::JobOptions job = read_job(arguments);
  if (arguments.policy) {
    const doctor::Policy policy = doctor::least_policy(job);
    for (const std::string& remark : policy.remarks) fmt::println(stderr, "{}", printable(remark));
    fmt::print("{}", policy.document);
    return ExitCode::done;
  }
  const doctor::Report report = doctor::examine(job);
  if (arguments.json) {
    fmt::println("{}", to_json(report));
  } else {
    print_doctor_report(report);
  }
  return report.problems.empty() ? ExitCode::done : ExitCode::problem_found;
}

}  // namespace

void declare_doctor(Command& program) {
  const auto arguments = std::make_shared<DoctorArguments>();
  Command command = program.subcommand(
      "doctor",
      "Check, without changing anything, that `consume` can run with these arguments, or print its IAM policy",
      "tailrace doctor orders --app billing --fan-out");
  command.option("STREAM", "", arguments->job.streams, "Each stream's name, ARN or identifier ACCOUNT:NAME:EPOCH")
      .required()
      .flag("--policy", arguments->policy, "Print the least IAM policy for the job, and try nothing")
      .flag("--json", arguments->json, "Print one JSON object")
      .option("--app", "NAME", arguments->job.application, "The job is a worker of this application")
      .flag("--fan-out", arguments->fan_out, "It reads by enhanced fan-out")
      .flag("--multi-stream", arguments->job.multi_stream, "It uses KCL's multi-stream format")
      .option("--from", "oldest|latest|TIME", arguments->from, "Where it begins if there are no checkpoints");
  arguments->sink.declare(command);
  arguments->settings.declare(command);
  command.aws_options(arguments->job.aws).action([arguments] { return run_doctor(*arguments); });

  program
      .subcommand("permissions", "List the IAM actions that each job and command needs", "tailrace permissions | less")
      .action([] {
        fmt::print("{}", doctor::permissions_page());
        return ExitCode::done;
      });
}

}  // namespace tailrace::cli
