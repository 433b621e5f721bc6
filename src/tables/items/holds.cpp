#include "tables/items/holds.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "aws/endpoint.hpp"
#include "base/runtime/url.hpp"
#include "tables/items/inquiry.hpp"

namespace tailrace::items {
namespace {

using dynamodb::required_member;
using Holds = std::vector<Hold>;
using TablesByRegion = std::map<std::string, std::string, std::less<>>;

constexpr int64_t longest_recovery_days = 35;
constexpr auto dynamodb_stream_retention = 24h;
/// A backup has the writes of up to a minute before or after its time. The second minute is for clocks.
constexpr auto backup_margin = 2min;
/// AWS Backup does not say how near to a recovery point's time the table was read.
constexpr auto recovery_point_margin = 24h;

Hold backup_at(SpareReason reason, std::string_view what, WallTime time, std::chrono::minutes margin) {
  return {reason, fmt::format("{} was made at {}", what, format_time(time)), time - margin, time + margin};
}

/// The table in one region. Recovery, backups and streams are each replica's own.
class Replica {
 public:
  Replica(Runtime& runtime, const aws::Access& access, std::string table, WallTime now)
      : dynamodb_(runtime, access, aws::dynamodb),
        kinesis_(runtime, access, aws::kinesis),
        backup_(runtime, access, aws::backup),
        has_aws_backup_(aws::dynamodb_is_at_aws(access) || backup_.has_custom_endpoint()),
        table_(std::move(table)),
        resource_(fmt::format("table '{}' in {}", table_, access.region)),
        now_(now) {}

  Task<Holds> recovery_window() {
    const JsonDocument reply = co_await ask_table("DescribeContinuousBackups");
    const Json recovery = required_member(required_member(reply.root(), "ContinuousBackupsDescription"),
                                          "PointInTimeRecoveryDescription");
    if (required_member(recovery, "PointInTimeRecoveryStatus").text() == "DISABLED") co_return Holds();
    const Json period = recovery["RecoveryPeriodInDays"];
    const int64_t days = period ? period.integer() : longest_recovery_days;
    Hold hold{SpareReason::recovery_window, fmt::format("{} can be restored to any time in {} days", resource_, days),
              now_ - std::chrono::days(days)};
    if (const Json earliest = recovery["EarliestRestorableDateTime"]) {
      hold.from = std::min(hold.from, dynamodb::read_time(earliest));
    }
    co_return Holds(1, hold);
  }

  /// Those of an earlier table of the same name too, whose objects are in the same folder.
  Task<Holds> backups() {
    Holds holds;
    std::string next;
    do {
      Members request{{"TableName", table_}, {"BackupType", "ALL"}, {"ExclusiveStartBackupArn", next}};
      const JsonDocument page = co_await ask(dynamodb_, "ListBackups", resource_, std::move(request));
      for (const Json& each : required_member(page.root(), "BackupSummaries").elements()) {
        if (each["BackupStatus"].text_or("") == "DELETED") continue;
        const std::string what = fmt::format("the backup '{}' of {}", each["BackupName"].text_or(""), resource_);
        holds.push_back(
            backup_at(SpareReason::backup, what, dynamodb::read_time(each["BackupCreationDateTime"]), backup_margin));
      }
      next = page["LastEvaluatedBackupArn"].text_or("");
    } while (!next.empty());
    co_return holds;
  }

  Task<Holds> recovery_points() {
    Holds holds;
    if (!has_aws_backup_) co_return holds;
    const JsonDocument described = co_await ask_table("DescribeTable");
    const std::string arn(required_member(described["Table"], "TableArn").text());
    std::string next;
    do {
      std::string url = fmt::format("/resources/{}/recovery-points/", url_escaped(arn));
      if (!next.empty()) url += "?nextToken=" + url_escaped(next);
      aws::Call list{.operation = "ListRecoveryPointsByResource",
                     .resource = resource_,
                     .http = {.method = "GET", .url = std::move(url)}};
      const aws::Reply reply = co_await backup_.send(std::move(list));
      const JsonDocument page(reply.http.body);
      for (const Json& each : required_member(page.root(), "RecoveryPoints").elements()) {
        const std::string what =
            fmt::format("a recovery point of {} in the vault '{}'", resource_, each["BackupVaultName"].text_or(""));
        holds.push_back(
            backup_at(SpareReason::aws_backup, what, dynamodb::read_time(each["CreationDate"]), recovery_point_margin));
      }
      next = page["NextToken"].text_or("");
    } while (!next.empty());
    co_return holds;
  }

  /// A stream that the table no longer feeds counts too, because it keeps the records that it has.
  Task<Holds> change_streams() {
    Holds holds;
    const auto add = [&](std::string_view stream, std::chrono::hours retention) {
      holds.push_back({SpareReason::change_stream,
                       fmt::format("{} keeps the changes of {} for {} hours", stream, resource_, retention.count()),
                       now_ - retention});
    };
    const JsonDocument described = co_await ask_table("DescribeTable");
    if (dynamodb::read_history(required_member(described.root(), "Table")).has_stream) {
      add("DynamoDB Streams", dynamodb_stream_retention);
    }
    const JsonDocument fed = co_await ask_table("DescribeKinesisStreamingDestination");
    if (!fed["KinesisDataStreamDestinations"]) required_member(fed.root(), "TableName");
    const std::vector<Json> destinations = fed["KinesisDataStreamDestinations"].elements();
    for (const Json& each : destinations) {
      // DynamoDB feeds only streams of its own account and region.
      const std::string_view arn = each["StreamArn"].text();
      const std::string name(arn.substr(arn.find('/') + 1));
      const std::string stream = fmt::format("stream '{}'", name);
      Members request{{"StreamName", name}};
      const auto summary = co_await ask_if_present(kinesis_, "DescribeStreamSummary", stream, std::move(request));
      if (!summary) continue;
      const Json hours = required_member((*summary)["StreamDescriptionSummary"], "RetentionPeriodHours");
      add(stream, std::chrono::hours(hours.integer()));
    }
    co_return holds;
  }

  /// For a global table of version 2017.11.29.
  Task<TablesByRegion> replication_group() {
    Members request{{"GlobalTableName", table_}};
    const auto reply = co_await ask_if_present(dynamodb_, "DescribeGlobalTable", resource_, std::move(request),
                                               "GlobalTableNotFoundException");
    TablesByRegion tables;
    if (!reply) co_return tables;
    for (const Json& each : required_member((*reply)["GlobalTableDescription"], "ReplicationGroup").elements()) {
      tables.emplace(each["RegionName"].text(), table_);
    }
    co_return tables;
  }

 private:
  Task<JsonDocument> ask_table(std::string_view operation) {
    return ask(dynamodb_, operation, resource_, {{"TableName", table_}});
  }

  aws::Client dynamodb_;
  aws::Client kinesis_;
  aws::Client backup_;
  bool has_aws_backup_;
  std::string table_;
  std::string resource_;
  WallTime now_;
};

struct Question {
  SpareReason reason;
  Task<Holds> (Replica::*ask)();
};

constexpr std::array questions{Question{SpareReason::recovery_window, &Replica::recovery_window},
                               Question{SpareReason::backup, &Replica::backups},
                               Question{SpareReason::aws_backup, &Replica::recovery_points},
                               Question{SpareReason::change_stream, &Replica::change_streams}};

Hold unknown_hold(SpareReason reason, const Error& error) {
  return {.reason = reason, .detail = error.what(), .unknown = true};
}

}  // namespace

Task<Holds> find_holds(Runtime& runtime, aws::Access access, std::string table, TableShape shape, WallTime now,
                       std::vector<SpareReason> ignored) {
  Result<TablesByRegion> tables = shape.history.replicas;
  if (shape.history.global && tables->empty()) {
    Replica here(runtime, access, table, now);
    tables = co_await attempt(here.replication_group());
  }
  Holds holds;
  if (!tables) {
    for (const Question& question : questions) holds.push_back(unknown_hold(question.reason, tables.error()));
    std::erase_if(holds, [&ignored](const Hold& hold) { return std::ranges::contains(ignored, hold.reason); });
    co_return holds;
  }

  tables->insert_or_assign(access.region, table);
  for (const auto& [region, name] : *tables) {
    access.region = aws::checked_region(region);
    Replica replica(runtime, access, name, now);
    for (const Question& question : questions) {
      if (std::ranges::contains(ignored, question.reason)) continue;
      const Result<Holds> found = co_await attempt((replica.*question.ask)());
      holds.append_range(found ? *found : Holds(1, unknown_hold(question.reason, found.error())));
    }
  }
  co_return holds;
}

}  // namespace tailrace::items
