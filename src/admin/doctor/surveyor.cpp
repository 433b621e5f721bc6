#include "admin/doctor/surveyor.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include <unistd.h>

#include "admin/doctor/keyspaces_survey.hpp"
#include "aws/dynamodb/replies.hpp"
#include "aws/endpoint.hpp"
#include "aws/service_error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/streams.hpp"
#include "source/kinesis/kinesis_source.hpp"

namespace tailrace::doctor {
namespace {

constexpr size_t streams_at_once = 4;

std::string account_in(std::string_view arn) {
  const std::vector<std::string_view> parts = split(arn, ':');
  return parts.size() > 5 && parts[4].size() == 12 && all_digits(parts[4]) ? std::string(parts[4]) : "";
}

std::string consumer_name_of(const Job& job) {
  if (!job.uses_fan_out()) return "";
  const std::string& arn = job.settings.consumer_arn;
  if (arn.empty()) return job.settings.consumer_name.empty() ? job.application : job.settings.consumer_name;
  const std::string last = arn.substr(arn.rfind('/') + 1);
  return last.substr(0, last.find(':'));
}

StreamSurvey plan_stream(aws::Client& client, const Job& job, const std::string& given) {
  const source::StreamName name(given);
  StreamSurvey stream{.name = name.name, .account = name.account, .consumer_name = consumer_name_of(job)};
  if (!name.account.empty()) stream.given_arn = name.epoch.empty() ? given : kinesis::arn_of(name, client.region());
  const kinesis::Stream checked(client, stream.name_or_arn());
  const std::string& consumer_arn = job.settings.consumer_arn;
  if (job.uses_fan_out() && !consumer_arn.empty() &&
      !(consumer_arn.starts_with("arn:") && consumer_arn.contains(":stream/" + name.name + "/consumer/"))) {
    throw Error(Errc::invalid_argument,
                fmt::format("'{}' is not the ARN of a consumer of stream '{}'", consumer_arn, name.name),
                fmt::format("`tailrace consumers list {}` shows them", name.name));
  }
  if (!stream.consumer_name.empty() && !is_resource_name(stream.consumer_name)) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' cannot name a fan-out consumer", stream.consumer_name),
                "set fanoutConfig.consumerName to up to 128 letters, digits, '_', '.' and '-'");
  }
  return stream;
}

TableSurvey plan_table(fleet::CoordinatorStore& store) { return {store.table().name(), store.key_attribute()}; }

BucketSurvey plan_dead_letter_bucket(std::string_view path) {
  const size_t slash = std::min(path.find('/'), path.size());
  std::string prefix(path.substr(std::min(slash + 1, path.size())));
  if (!prefix.empty() && !prefix.ends_with('/')) prefix += '/';
  return {std::string(path.substr(0, slash)), prefix};
}

/// Goes by the modes, because opening the file could create it.
std::optional<Error> find_file_fault(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  const bool exists = std::filesystem::exists(file, ignored);
  if (std::filesystem::is_directory(file, ignored)) {
    errno = EISDIR;
  } else if (::access(exists ? file.c_str() : (folder / "").c_str(), W_OK) == 0) {
    return std::nullopt;
  }
  return Error(
      Errc::io,
      fmt::format("dead letters cannot be written to '{}': {}", file.string(), std::generic_category().message(errno)),
      "give --dead-letters a file in a folder that this user may write to");
}

int64_t integer_or(Json number, int64_t otherwise) { return number ? number.integer() : otherwise; }

class Surveyor {
 public:
  Surveyor(Runtime& runtime, Services& services, const Job& job, Survey& survey)
      : runtime_(runtime), services_(services), job_(job), survey_(survey) {}

  Task<> look_at_identity() { survey_.identity.arn = co_await services_.sts.ask(get_caller_identity()); }

  Task<> look_at_streams() {
    co_await for_each_concurrently(runtime_, survey_.streams, streams_at_once,
                                   [this](StreamSurvey& stream) { return look_at_stream(stream); });
  }

  Task<> look_at_table(TableSurvey& table) {
    table.facts = co_await services_.dynamodb.ask(describe_table(table.name));
  }

  Task<> look_at_application(ApplicationSurvey& application) {
    co_await look_at_table(application.lease_table);
    co_await look_at_table(application.coordinator_table);
    co_await look_at_table(application.metrics_table);
    if (application.usual_coordinator_table) co_await look_at_table(*application.usual_coordinator_table);
    const Settings& settings = job_.settings;
    fleet::Tables tables(services_.dynamodb.client(), job_.application, settings);
    bool is_settled_as_single = false;
    if (application.lease_table.facts) {
      // Telling the layout can take a failover time of watching.
      const auto limit = 3 * answer_limit + std::chrono::ceil<std::chrono::seconds>(settings.failover_time);
      application.leases = co_await services_.dynamodb.ask(read_leases(tables, is_settled_as_single), limit);
    }
    if (application.coordinator_table.facts) {
      application.layout = tables.is_single() ? Layout::migrated : Layout::three;
    } else if (is_missing(application.coordinator_table.facts)) {
      application.layout = settings.create_three_tables && !is_settled_as_single ? Layout::three : Layout::single;
    } else if (settings.create_three_tables || settings.migrate_to_single_table ||
               !settings.coordinator_table_name.empty() || !settings.metrics_table_name.empty()) {
      application.layout = Layout::three;
    }
  }

  Task<> look_at_bucket(BucketSurvey& bucket) {
    bucket.kms_key = co_await services_.s3.ask(default_key_of(bucket.name));
  }

 private:
  Task<aws::Reply> note_clock(Task<aws::Reply> call) {
    aws::Reply reply = co_await std::move(call);
    // The Date header is cut to whole seconds, so on average it is half a second early.
    if (reply.http.server_time) survey_.clock_offset = runtime_.wall_time() - *reply.http.server_time - 500ms;
    co_return reply;
  }

  Task<std::string> get_caller_identity() {
    aws::Call call{.operation = "GetCallerIdentity",
                   .resource = "the caller",
                   .http = {.headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                            .body = "Action=GetCallerIdentity&Version=2011-06-15"}};
    const aws::Reply reply = co_await note_clock(services_.sts.client().send(std::move(call)));
    std::string arn = aws::xml_text(reply.http.body, "Arn");
    if (arn.empty()) throw Error(Errc::corrupt_data, "STS's reply names no identity", "check the endpoint");
    co_return arn;
  }

  Task<> look_at_stream(StreamSurvey& stream) {
    stream.facts = co_await services_.kinesis.ask(describe_stream(stream));
    if (stream.facts && !stream.consumer_name.empty())
      stream.consumer = co_await services_.kinesis.ask(describe_consumer(stream));
  }

  Task<StreamFacts> describe_stream(const StreamSurvey& stream) {
    JsonWriter request;
    request.begin_object().member(stream.given_arn.empty() ? "StreamName" : "StreamARN", stream.name_or_arn());
    aws::Call call{.operation = "DescribeStreamSummary",
                   .resource = fmt::format("stream '{}'", stream.name),
                   .http = {.body = request.end_object().take()},
                   .subject = {"StreamARN", stream.given_arn}};
    const aws::Reply reply = co_await note_clock(services_.kinesis.client().send(std::move(call)));
    const JsonDocument body(reply.http.body);
    const Json summary = dynamodb::required_member(body.root(), "StreamDescriptionSummary");
    const bool is_encrypted = summary["EncryptionType"].text_or("") == "KMS";
    co_return StreamFacts{
        .arn = std::string(summary["StreamARN"].text()),
        .status = std::string(summary["StreamStatus"].text()),
        .created = from_epoch_millis(std::llround(summary["StreamCreationTimestamp"].number() * 1000)),
        .on_demand = summary["StreamModeDetails"]["StreamMode"].text_or("") == "ON_DEMAND",
        .distributes_by_key = summary["RecordDistributionStrategy"].text_or("") != "AUTO",
        .retention_hours = integer_or(summary["RetentionPeriodHours"], 0),
        .open_shards = integer_or(summary["OpenShardCount"], 0),
        .consumers = integer_or(summary["ConsumerCount"], 0),
        .max_record_kib = integer_or(summary["MaxRecordSizeInKiB"], 1024),
        .kms_key = std::string(is_encrypted ? summary["KeyId"].text_or("") : "")};
  }

  Task<kinesis::StreamConsumer> describe_consumer(const StreamSurvey& stream) {
    kinesis::Stream source(services_.kinesis.client(), stream.name_or_arn());
    const std::optional<kinesis::StreamConsumer> found = co_await source.find_consumer(stream.consumer_name);
    if (!found) throw Error(Errc::not_found, fmt::format("the consumer '{}' is not registered", stream.consumer_name));
    co_return *found;
  }

  Task<TableFacts> describe_table(std::string name) {
    dynamodb::Table table(services_.dynamodb.client(), std::move(name));
    const aws::Reply reply = co_await note_clock(table.send("DescribeTable", table.begin_request()));
    const JsonDocument body(reply.http.body);
    const Json described = dynamodb::required_member(body.root(), "Table");
    co_return TableFacts{dynamodb::read_description(described), std::string(described["TableStatus"].text()),
                         std::string(described["SSEDescription"]["KMSMasterKeyArn"].text_or(""))};
  }

  Task<LeaseFacts> read_leases(fleet::Tables& tables, bool& is_settled_as_single) {
    const fleet::TableContents table = co_await migration::read_tables(tables);
    is_settled_as_single = migration::looks_single(table, fleet::TableStatus::unknown);
    const auto is_held = [](const fleet::Lease& lease) { return !lease.owner.empty(); };
    LeaseFacts facts{
        .count = table.leases.size(),
        .stamp = table.stamp.stream,
        .any_at_latest = std::ranges::contains(table.leases, Position::latest(), &fleet::Lease::checkpoint),
        .held_by_kcl_2x = !table.version && std::ranges::any_of(table.leases, is_held)};
    // A permission that this lacks is found when each is tried.
    const auto contradiction = co_await attempt(migration::find_contradiction(tables, table, job_.settings));
    if (contradiction) facts.contradiction = *contradiction;
    co_return facts;
  }

  Task<std::string> default_key_of(std::string name) {
    aws::Client& client = services_.s3.client();
    aws::Call call{.operation = "GetBucketEncryption",
                   .resource = fmt::format("bucket '{}'", name),
                   .http = {.method = "GET", .url = "?encryption="},
                   .accept = {"ServerSideEncryptionConfigurationNotFoundError"},
                   .subject = {"Bucket", name},
                   .iam_action = "GetEncryptionConfiguration"};
    const aws::Reply reply = co_await client.send(std::move(call));
    const std::string key = aws::xml_text(reply.http.body, "KMSMasterKeyID");
    co_return key.ends_with("alias/aws/s3") ? "" : key;
  }

  Runtime& runtime_;
  Services& services_;
  const Job& job_;
  Survey& survey_;
};

/// Without STS, the ARN of a resource that was asked for by name tells it, and so does the caller's in a denial.
std::string find_account(const Survey& survey) {
  std::vector<std::string> arns{survey.identity.arn.value_or("")};
  if (survey.identity.arn || survey.identity.account.empty()) {
    for (const StreamSurvey& stream : survey.streams) {
      if (stream.facts && stream.given_arn.empty()) arns.push_back(stream.facts->arn);
      const size_t caller = stream.facts ? std::string::npos : stream.facts.error().cause().find("User: arn:");
      if (caller != std::string::npos) arns.push_back(stream.facts.error().cause().substr(caller + 6));
    }
    if (survey.application && survey.application->lease_table.facts)
      arns.push_back(survey.application->lease_table.facts->description.arn);
  }
  for (const std::string& arn : arns) {
    if (std::string account = account_in(arn); !account.empty()) return account;
  }
  return survey.identity.account;
}

}  // namespace

Survey plan_survey(Services& services, const Job& job) {
  const std::string& region = services.kinesis.client().region();
  Survey survey{.region = region, .partition = aws::partition_of(region).name};
  std::vector<StreamOptions> list;
  for (const std::string& given : job.streams) {
    survey.streams.push_back(plan_stream(services.kinesis.client(), job, given));
    list.push_back({given});
  }
  source::check_stream_list(list);
  if (job.has_application()) {
    fleet::Tables tables(services.dynamodb.client(), job.application, job.settings);
    survey.application = {plan_table(tables.in_lease_table()), plan_table(tables.in_coordinator_table()),
                          plan_table(tables.in_metrics_table())};
    const std::string usual = fleet::default_coordinator_table(job.application);
    if (usual != survey.application->coordinator_table.name)
      survey.application->usual_coordinator_table = {.name = usual};
  }
  if (job.dynamodb_sink) {
    const ItemStoreOptions& store = job.dynamodb_sink->store;
    if (!is_resource_name(store.table.starts_with("arn:") ? store.table.substr(store.table.find('/') + 1)
                                                          : store.table)) {
      throw Error(Errc::invalid_argument, fmt::format("DynamoDB cannot have a table named '{}'", store.table),
                  "use letters, digits, '_', '.' and '-'");
    }
    survey.sink_table = {store.table};
    if (!store.bucket.empty()) survey.sink_bucket = {store.bucket, store.object_prefix};
  }
  constexpr std::string_view s3_scheme = "s3://";
  if (const std::string place = job.dead_letters(); to_lower(place).starts_with(s3_scheme)) {
    survey.dead_letter_bucket = plan_dead_letter_bucket(std::string_view(place).substr(s3_scheme.size()));
  } else if (!place.empty()) {
    survey.dead_letter_file_fault = find_file_fault(place);
  }
  return survey;
}

Task<> take_survey(EventLoop& loop, Services& services, const Job& job, Survey& survey) {
  Surveyor surveyor(loop, services, job, survey);
  const auto look_at_keyspaces = [&]() -> Task<> {
    survey.keyspaces = co_await survey_keyspaces(loop, job.keyspaces_sink->table, survey.region);
  };
  TaskGroup group(loop);
  group.spawn(surveyor.look_at_identity());
  group.spawn(surveyor.look_at_streams());
  if (survey.application) group.spawn(surveyor.look_at_application(*survey.application));
  if (survey.sink_table) group.spawn(surveyor.look_at_table(*survey.sink_table));
  if (survey.sink_bucket) group.spawn(surveyor.look_at_bucket(*survey.sink_bucket));
  if (survey.dead_letter_bucket) group.spawn(surveyor.look_at_bucket(*survey.dead_letter_bucket));
  if (job.keyspaces_sink) group.spawn(look_at_keyspaces());
  co_await group.join();
  survey.identity.account = find_account(survey);
}

Task<std::vector<ServiceEndpoint>> list_endpoints(Services& services, const Job& job, const Survey& survey) {
  std::vector<Inquirer*> used{&services.sts, &services.kinesis};
  if (survey.application || survey.sink_table) used.push_back(&services.dynamodb);
  if (survey.sink_bucket || survey.dead_letter_bucket) used.push_back(&services.s3);
  if (job.publishes_metrics()) used.push_back(&services.cloudwatch);
  std::vector<ServiceEndpoint> endpoints;
  for (Inquirer* service : used) {
    const Result<std::string> url = co_await attempt(service->client().url());
    if (!url) service->give_up(url.error());
    endpoints.push_back({std::string(service->name()), url ? url_without_secrets(*url) : "", service->outage()});
  }
  if (job.keyspaces_sink) {
    const KeyspacesTable& table = job.keyspaces_sink->table;
    endpoints.push_back({"Keyspaces", fmt::format("{}:{}", table.host, table.port)});
    const Result<>& read = survey.keyspaces->system_read;
    if (!read && read.error().code() != Errc::access_denied) endpoints.back().outage = read.error();
  }
  co_return endpoints;
}

}  // namespace tailrace::doctor
