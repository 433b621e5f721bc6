#include "consumer/multilang/java_keys.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"

namespace tailrace::multilang {
namespace {

using enum IgnoredKey::Type;

constexpr std::string_view no_pool = "there is no such thread pool";
constexpr std::string_view own_retries = "failed calls are retried with back-off";
constexpr std::string_view own_balancing = "the leader balances by its own rules";
constexpr std::string_view own_sampling = "CPU use is sampled by fixed rules";
constexpr std::string_view always_graceful = "handoffs are always graceful";
constexpr std::string_view for_library = "it is for the C++ library's handlers";

constexpr auto ignored_key_table = std::to_array<IgnoredKey>({
    {"processingLanguage", text, "every language is treated alike"},
    {"maxActiveThreads", number, no_pool},
    {"maxGetRecordsThreadPool", number, no_pool},
    {"maxLeaseRenewalThreads", number, no_pool},
    {"validateSequenceNumberBeforeCheckpointing", boolean, "a checkpoint is always checked against what was delivered"},
    {"parentShardPollIntervalMillis", number, "parents are checked every leaseDiscoveryIntervalMillis"},
    {"schedulerInitializationBackoffTimeMillis", number, "a start that fails ends the daemon with its cause"},
    {"shardPrioritization", text, "a shard is read as soon as its parents are finished"},
    {"millisBehindLatestThresholdForReducedTps", number, "only a shard that is caught up is read less often"},
    {"retryGetRecordsInSeconds", number, own_retries},
    {"fanoutConfig.maxDescribeStreamSummaryRetries", number, own_retries},
    {"fanoutConfig.maxDescribeStreamConsumerRetries", number, own_retries},
    {"fanoutConfig.registerStreamConsumerRetries", number, own_retries},
    {"fanoutConfig.retryBackoffMillis", number, own_retries},
    {"listShardsBackoffTimeInMillis", number, own_retries},
    {"maxListShardsRetryAttempts", number, own_retries},
    {"skipShardSyncAtWorkerInitializationIfLeasesExist", boolean, "only the leader lists the shards"},
    {"ignoreUnexpectedChildShards", boolean, "a child shard always waits for its parents"},
    {"leaseTableScanTotalSegments", number, "the table is scanned in one segment"},
    {"isGracefulLeaseHandoffEnabled", boolean, always_graceful},
    {"enablePriorityLeaseAssignment", boolean, own_balancing},
    {"dampeningPercentage", number, own_balancing},
    {"allowThroughputOvershoot", boolean, own_balancing},
    {"varianceBalancingFrequency", number, own_balancing},
    {"inMemoryWorkerMetricsCaptureFrequencyMillis", number, own_sampling},
    {"noOfPersistedMetricsPerWorkerMetrics", number, own_sampling},
    {"workerMetricsEMAAlpha", number, own_sampling},
    {"staleWorkerMetricsEntryCleanupDuration", duration, "a silent worker's entry is deleted after a fixed time"},
    // These are settings of ours.
    {"checkpointMode", text, "only the processor checkpoints"},
    {"handlerThreads", number, for_library},

});

/// The keys that can also be written after a prefix. Java ignores any other key there, and so must we: if we took
/// `coordinatorStateTableConfigBean.tableName` for `tableName`, the application would lose its checkpoints.
constexpr auto key_groups = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"pollingConfig.", polling_keys},
    {"gracefulLeaseHandoffConfigBean.", "isGracefulLeaseHandoffEnabled gracefulLeaseHandoffTimeoutMillis"},
    {"workerUtilizationAwareAssignmentConfigBean.",
     "disableWorkerMetrics inMemoryWorkerMetricsCaptureFrequencyMillis workerMetricsReporterFreqInMillis "
     "noOfPersistedMetricsPerWorkerMetrics workerMetricsEMAAlpha maxThroughputPerHostKBps reBalanceThresholdPercentage "
     "dampeningPercentage allowThroughputOvershoot varianceBalancingFrequency staleWorkerMetricsEntryCleanupDuration"},
    {"workerMetricStatsTableConfigBean.",
     "workerMetricsTableName workerMetricsBillingMode workerMetricsReadCapacity workerMetricsWriteCapacity "
     "workerMetricsPointInTimeRecoveryEnabled workerMetricsDeletionProtectionEnabled workerMetricsTags"},
    {"coordinatorStateTableConfigBean.",
     "coordinatorStateTableName coordinatorStateBillingMode coordinatorStateReadCapacity coordinatorStateWriteCapacity "
     "coordinatorStatePointInTimeRecoveryEnabled coordinatorStateDeletionProtectionEnabled coordinatorStateTags"},
});

}  // namespace

std::span<const IgnoredKey> ignored_keys() { return ignored_key_table; }

std::string canonical_key(std::string_view key) {
  for (const auto& [prefix, members] : key_groups) {
    if (key.starts_with(prefix) && std::ranges::contains(split(members, ' '), key.substr(prefix.size())))
      return std::string(key.substr(prefix.size()));
  }
  constexpr std::string_view provider = "AwsCredentialsProvider";
  if (to_lower(key).starts_with(to_lower(provider))) return std::string(provider).append(key.substr(provider.size()));

  static const std::map<std::string_view, std::string_view> aliases = {
      {"workerId", "workerIdentifier"},
      {"kinesisClient.endpointOverride", "kinesisEndpoint"},
      {"dynamoDbClient.endpointOverride", "dynamoDBEndpoint"},
  };
  const auto alias = aliases.find(key);
  return std::string(alias == aliases.end() ? key : alias->second);
}

std::optional<std::string_view> intended_key(std::string_view key) {
  if (key == "cloudWatchEndpoint") return "cloudWatchClient.endpointOverride";
  if (key == "consumerArn") return "fanoutConfig.consumerArn";
  if (key == "consumerName") return "fanoutConfig.consumerName";
  if (key == "region") return "regionName";
  return std::nullopt;
}

}  // namespace tailrace::multilang
