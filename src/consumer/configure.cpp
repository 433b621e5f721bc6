#include "consumer/configure.hpp"

#include <random>

#include <fmt/format.h>

#include "base/require.hpp"

namespace tailrace::consumer {
namespace {

std::string random_worker_id() {
  std::random_device random;
  return fmt::format("worker-{:08x}{:08x}", random(), random());
}

void check_consistency(const ConsumerOptions& options, const Settings& settings) {
  require_valid(options.stream.empty() != options.streams.empty(),
                "a consumer needs either one stream or a list of streams");
  source::check_stream_list(options.streams);
  if (options.stream.empty()) check_settings_for_many_streams(settings);
  require_valid(!settings.release_stuck_lease || !options.application.empty(),
                "onStuckHandler is releaseLease, but without an application there are no leases",
                "name an application");
  require_valid(settings.on_handler_failure != FailureAction::dead_letter || options.dead_letter,
                "onHandlerFailure is deadLetter, but there is nowhere to send dead letters",
                "set ConsumerOptions::dead_letter");
  require_valid(settings.on_handler_failure == FailureAction::stop || settings.max_handler_attempts != 0,
                "onHandlerFailure would never apply, because a batch is tried for ever", "set maxHandlerAttempts");
}

}  // namespace

WorkerConfig configure(const ConsumerOptions& options) {
  Settings settings;
  for (const auto& [name, value] : merge_settings(options.settings, options.tuning)) settings.set(name, value);
  check_consistency(options, settings);
  const aws::Access access = aws::resolve_access(options.aws);
  return {.stream = options.stream,
          .streams = options.streams,
          .application = options.application,
          .worker_id = options.worker_id.empty() ? random_worker_id() : options.worker_id,
          .start = options.start,
          .settings = settings,
          .source_access = access,
          .dynamodb = access,
          .cloudwatch = access,
          .log = options.log ? options.log : log_to_stderr(settings.log_format),
          .memory = MemoryBudget::of_process(static_cast<size_t>(settings.memory_budget_mib) << 20),
          .metrics = options.metrics};
}

void check_settings_for_many_streams(const Settings& settings) {
  require_valid(settings.consumer_arn.empty(), "fanoutConfig.consumerArn can belong to only one stream",
                "use fanoutConfig.consumerName, or StreamOptions::consumer_arn");
}

}  // namespace tailrace::consumer
