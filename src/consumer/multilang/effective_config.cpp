#include "consumer/multilang/effective_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "consumer/configure.hpp"

namespace tailrace::multilang {
namespace {

std::string endpoint_of(const aws::Access& access, const aws::Service& service) {
  const auto custom = access.endpoints.find(service.id);
  return custom == access.endpoints.end() ? "" : url_without_secrets(custom->second);
}

/// Java would read the stream of that name in the client's region. Which of the two is meant is for the user to say.
void check_region_of_stream(const std::string& stream, const std::string& region) {
  const std::vector<std::string_view> arn = split(stream, ':');
  if (arn.size() != 6 || arn[3] == region) return;
  throw Error(Errc::invalid_argument,
              fmt::format("the stream's ARN is in {}, but the region for Kinesis is {}", arn[3], region),
              fmt::format("to read that stream, set regionName or kinesisClient.region to {}; to read the one in {}, "
                          "as Java would, set streamName in place of streamArn",
                          arn[3], region));
}

/// `false` is shown only if the file has it, since then it outranks the environment.
std::string switch_value(bool effective, std::optional<bool> in_file) {
  if (effective) return "true";
  return in_file.has_value() ? "false" : "";
}

std::string as_property_value(std::string_view value) {
  std::string out;
  for (const char letter : value) out.append(letter == '\\' ? 2 : 1, letter);
  return printable(out);
}

}  // namespace

consumer::WorkerConfig worker_config(const Config& config, const AwsOptions& flags, const SystemProperties& system) {
  const auto options_for = [&](const ServiceConfig& service) {
    AwsOptions options = flags;
    if (options.region.empty()) options.region = service.region.empty() ? config.region : service.region;
    if (options.region.empty() && system.contains("aws.region")) options.region = system.at("aws.region");
    if (options.profile.empty() && system.contains("aws.profile")) options.profile = system.at("aws.profile");
    return options;
  };
  const auto access_to = [&](const aws::Service& service, const ServiceConfig& wanted) {
    aws::Access access = aws::resolve_access(options_for(wanted));
    access.credentials = make_credentials(wanted.providers, access, system, flags.profile,
                                          Logger(log_to_stderr(config.settings.log_format), config.settings.log_level));
    if (flags.endpoint_url.empty() && !wanted.endpoint.empty())
      access.endpoints[std::string(service.id)] = wanted.endpoint;
    access.fips = wanted.fips.value_or(access.fips);
    access.dual_stack = wanted.dual_stack.value_or(access.dual_stack);
    return access;
  };
  consumer::WorkerConfig worker = consumer::configure({.stream = config.stream,
                                                       .application = config.application,
                                                       .worker_id = config.worker_id,
                                                       .start = config.start,
                                                       .aws = options_for(config.kinesis)},
                                                      config.settings);
  worker.kinesis = access_to(aws::kinesis, config.kinesis);
  check_region_of_stream(config.stream, worker.kinesis.region);
  worker.dynamodb = access_to(aws::dynamodb, config.dynamodb);
  worker.cloudwatch = access_to(aws::cloudwatch, config.cloudwatch);
  return worker;
}

std::string describe(const Config& config, const consumer::WorkerConfig& worker) {
  std::string text;
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) text += fmt::format("{} = {}\n", key, as_property_value(value));
  };
  const auto add_service = [&](const aws::Service& service, const aws::Access& access, const ServiceConfig& wanted,
                               const std::string& client) {
    add(fmt::format("AwsCredentialsProvider{}", service.id == aws::kinesis.id ? "" : service.name),
        describe(wanted.providers));
    add(client + ".region", access.region);
    add(client + ".endpointOverride", endpoint_of(access, service));
    add(client + ".fipsEnabled", switch_value(access.fips, wanted.fips));
    add(client + ".dualstackEnabled", switch_value(access.dual_stack, wanted.dual_stack));
  };
  add("executableName", fmt::format("{}", fmt::join(config.child.command, " ")));
  add("applicationName", config.application);
  add(config.stream.starts_with("arn:") ? "streamArn" : "streamName", config.stream);
  add("workerIdentifier", config.worker_id);
  if (config.start.kind == Start::Kind::time) {
    add("initialPositionInStreamExtended", std::to_string(epoch_millis(config.start.time) / 1000));
  } else {
    add("initialPositionInStream", config.start.kind == Start::Kind::oldest ? "TRIM_HORIZON" : "LATEST");
  }
  add("timeoutInSeconds", std::to_string(to_millis(config.child.timeout.value_or(0s)) / 1000));
  add("logWarningForTaskAfterMillis", std::to_string(to_millis(config.child.slow_after.value_or(0s))));
  add_service(aws::kinesis, worker.kinesis, config.kinesis, "kinesisClient");
  add_service(aws::dynamodb, worker.dynamodb, config.dynamodb, "dynamoDbClient");
  add_service(aws::cloudwatch, worker.cloudwatch, config.cloudwatch, "cloudWatchClient");
  for (const auto& [key, value] : config.setting_values) add(key, value);
  return text;
}

}  // namespace tailrace::multilang
