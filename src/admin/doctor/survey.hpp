// What could be found out about the caller, and about everything that a job touches.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "aws/dynamodb/table.hpp"
#include "aws/kinesis/stream.hpp"
#include "base/runtime/task.hpp"

namespace tailrace::doctor {

/// The value of a look-up that has not been made.
inline std::unexpected<Error> not_asked() { return std::unexpected(Error(Errc::unavailable, "it was not asked for")); }

/// Whether the service said that the thing does not exist. After any other failure that is not known.
template <class T>
bool is_missing(const Result<T>& found) {
  return !found && found.error().code() == Errc::not_found;
}

template <class T>
bool is_unknown(const Result<T>& found) {
  return !found && !is_missing(found);
}

struct Identity {
  /// Where the credentials came from, or why there are none.
  Result<std::string> origin = not_asked();
  std::optional<WallTime> expires{};
  /// As STS names the caller.
  Result<std::string> arn = not_asked();
  /// Empty if nothing tells it.
  std::string account{};
};

struct ServiceEndpoint {
  std::string service;
  std::string url;
  /// Why no call could be made there.
  std::optional<Error> outage{};
};

struct StreamFacts {
  std::string arn;
  std::string status;
  WallTime created;
  bool on_demand = false;
  bool distributes_by_key = true;
  int64_t retention_hours = 0;
  int64_t open_shards = 0;
  int64_t consumers = 0;
  int64_t max_record_kib = 0;
  /// An id, an alias or the ARN of either. Empty if the stream is not encrypted.
  std::string kms_key{};

  /// An account with On-demand Advantage may have 50, which shows only once it has more than 20.
  int64_t consumer_limit() const { return consumers > 20 ? 50 : 20; }
  bool has_aws_managed_key() const { return kms_key.ends_with("alias/aws/kinesis"); }
};

struct StreamSurvey {
  std::string name;
  /// Both are empty for a stream that was given by name.
  std::string account;
  std::string given_arn;
  Result<StreamFacts> facts = not_asked();
  /// Empty when polling, and for a temporary consumer.
  std::string consumer_name{};
  Result<kinesis::StreamConsumer> consumer = not_asked();

  const std::string& name_or_arn() const { return given_arn.empty() ? name : given_arn; }
};

struct TableFacts {
  dynamodb::TableDescription description;
  std::string status;
  /// Empty under the key that DynamoDB owns.
  std::string kms_key_arn{};

  const dynamodb::IndexDescription* owner_index() const;
};

struct TableSurvey {
  std::string name;
  /// Empty for a sink's table, which may have any key.
  std::string expected_key{};
  Result<TableFacts> facts = not_asked();
};

struct LeaseFacts {
  size_t count = 0;
  /// Names the stream that they belong to. Empty until a Tailrace worker has joined.
  std::string stamp{};
  bool any_at_latest = false;
  bool held_by_kcl_2x = false;
  /// Why a worker would not trust the layout.
  std::optional<Error> contradiction{};
};

enum class Layout {
  single,
  three,
  /// One table, with the old coordinator table still beside it.
  migrated,
};

struct ApplicationSurvey {
  TableSurvey lease_table;
  TableSurvey coordinator_table;
  TableSurvey metrics_table;
  /// Set if the coordinator table has a name of its own. A worker that does not find that one looks for this one, to
  /// tell a wrong name from a single table.
  std::optional<TableSurvey> usual_coordinator_table{};
  /// What there is, or else what the job's settings will make.
  Layout layout = Layout::single;
  Result<LeaseFacts> leases = not_asked();

  std::vector<const TableSurvey*> tables_in_use() const;
};

struct BucketSurvey {
  std::string name;
  std::string prefix;
  /// The default for new objects. Empty unless it is a customer managed key.
  Result<std::string> kms_key = not_asked();
};

struct KeyspacesFacts {
  /// False for Apache Cassandra, which knows nothing of IAM.
  bool is_keyspaces = false;
  /// Empty unless the keyspace is multi-Region.
  std::vector<std::string> regions{};
  std::string kms_key_arn{};
  bool records_write_shards = false;
};

struct KeyspacesSurvey {
  std::string region;
  Result<> system_read = not_asked();
  Result<> table_read = not_asked();
  Result<KeyspacesFacts> facts = not_asked();
};

struct Survey {
  std::string region;
  std::string partition;
  Identity identity{};
  std::vector<ServiceEndpoint> endpoints{};
  /// The local clock minus AWS's, to about a second.
  std::optional<Duration> clock_offset{};
  std::vector<StreamSurvey> streams{};
  std::optional<ApplicationSurvey> application{};
  std::optional<TableSurvey> sink_table{};
  std::optional<BucketSurvey> sink_bucket{};
  std::optional<KeyspacesSurvey> keyspaces{};
  std::optional<BucketSurvey> dead_letter_bucket{};
  /// Why the file for dead letters cannot be written.
  std::optional<Error> dead_letter_file_fault{};

  bool is_in_another_account(const StreamSurvey& stream) const {
    return !stream.account.empty() && !identity.account.empty() && stream.account != identity.account;
  }
};

}  // namespace tailrace::doctor
