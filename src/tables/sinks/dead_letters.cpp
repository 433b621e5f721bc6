#include "tables/sinks/dead_letters.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"
#include "tables/sinks/record_origin.hpp"
#include "tailrace/item_json.hpp"

namespace tailrace::sinks {
namespace {

constexpr std::string_view s3_scheme = "s3://";
/// A reader that is started beside us may be a moment late.
constexpr Duration time_for_pipe_reader = 5s;

}  // namespace

std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure) {
  return fmt::format("record {}/{} of {} cannot be stored in table '{}': {}", record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, table, failure.what());
}

DeadLetters::DeadLetters(Runtime& runtime, std::string place, const std::function<aws::Access()>& access, Logger log)
    : runtime_(runtime), place_(std::move(place)), log_(std::move(log)), file_permit_(runtime) {
  if (to_lower(place_).starts_with(s3_scheme)) {
    const std::string path = place_.substr(s3_scheme.size());
    const std::string name = path.substr(0, path.find('/'));
    s3::check_bucket_name(name);
    prefix_ = path.substr(std::min(name.size() + 1, path.size()));
    if (!prefix_.empty() && !prefix_.ends_with('/')) prefix_ += '/';
    s3_ = std::make_unique<aws::Client>(runtime, access(), aws::s3, aws::ClientOptions{log_});
    bucket_.emplace(*s3_, name);
  } else if (has_place()) {
    file_ = std::make_shared<DeadLetterFile>(place_);
  }
}

Task<> DeadLetters::check() {
  if (checked_ || !has_place()) co_return;
  if (file_) {
    co_await check_file();
  } else if (const Result<> tried = co_await attempt(check_bucket()); !tried) {
    const Error& error = tried.error();
    const bool may_pass = aws::is_transient(error) || error.code() == Errc::no_credentials;
    throw Error(may_pass ? error.code() : Errc::invalid_argument,
                fmt::format("cannot write dead letters to '{}': {}", place_, error.cause()), error.remedy(),
                error.service_code());
  }
  checked_ = true;
}

Task<> DeadLetters::check_file() {
  const Semaphore::Permit permit = co_await file_permit_.acquire();
  const Instant deadline = runtime_.now() + time_for_pipe_reader;
  for (;;) {
    auto prepare = [file = file_] { return file->prepare(); };
    if (co_await runtime_.offload(Pool::blocking_io, std::move(prepare)) == DeadLetterFile::State::ready) co_return;
    if (runtime_.now() >= deadline) {
      throw Error(Errc::invalid_argument,
                  fmt::format("cannot write dead letters to '{}': nothing reads that pipe", place_),
                  "start its reader first");
    }
    co_await runtime_.sleep(20ms);
  }
}

/// S3 checks the permission before it compares a body with its digest. So an upload with a wrong digest tries what a
/// dead letter needs, and stores nothing. Deleting a trial object would take another permission, and leave a version.
Task<> DeadLetters::check_bucket() {
  const std::string key = fmt::format("{}trial-{}.json", prefix_, runtime_.random_uuid());
  aws::Call put{.operation = "PutObject",
                .resource = fmt::format("bucket '{}'", bucket_->name()),
                .http = {.method = "PUT", .body = "{}"},
                .accept = {"BadDigest"},
                .subject = {"Bucket", bucket_->name()}};
  for (const std::string_view segment : split(key, '/')) put.http.url += "/" + url_escaped(segment);
  put.http.headers = {{"Content-Type", "application/octet-stream"},
                      {"Content-MD5", to_base64(std::string(sizeof(Md5), '\0'))}};
  const aws::Reply reply = co_await s3_->send(std::move(put));

  if (reply.error.empty()) {
    // Some stand-ins for S3 ignore the digest.
    if (const auto removed = co_await attempt(bucket_->remove(key)); !removed)
      log_.warning("the trial object '{}' is left in bucket '{}': {}", key, bucket_->name(), removed.error().what());
    co_return;
  }
  // MinIO compares the digest before it looks for the bucket. A part of an upload that does not exist shows that.
  s3::Upload unknown{key, "none"};
  const Result<std::string> part = co_await attempt(bucket_->upload_part(std::move(unknown), 1, "{}"));
  if (!part && part.error().service_code() == "NoSuchBucket") throw Error(part.error());
}

Task<> DeadLetters::take(RecordGroup& group, const Record& record, std::string table, Error failure) {
  const ShardInfo& shard = group.shard;
  const std::string what = describe_refusal(shard, record, table, failure);
  if (!has_place()) {
    group.cause = RecordGroup::Cause::record;
    throw Error(failure.code(), what, "the shard stops here until that is mended, or --dead-letters gives it a place");
  }
  Item letter = origin_of(group, record);
  letter.emplace("data", AttributeValue::Binary{std::string(record.data())});
  letter.emplace("failure", to_valid_utf8(failure.what()));
  std::string line = to_json(letter, JsonStyle::plain);
  if (bucket_) {
    co_await bucket_->put(fmt::format("{}{}.json", prefix_, position_text(shard, record)), std::move(line));
  } else {
    const Semaphore::Permit permit = co_await file_permit_.acquire();
    auto append = [file = file_, text = std::move(line)] { file->append(text); };
    co_await runtime_.offload(Pool::blocking_io, std::move(append));
  }
  ++taken_;
  group.report->add({.set_aside = ++group.dead_letters, .failure = Error(Errc::invalid_argument, what)});
  log_.error("{}; it is now in {}", what, place_);
}

}  // namespace tailrace::sinks
