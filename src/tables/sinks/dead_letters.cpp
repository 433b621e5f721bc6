#include "tables/sinks/dead_letters.hpp"

#include <algorithm>

#include "aws/s3/bucket.hpp"
#include "base/bytes.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"
#include "tables/items/plain_json.hpp"
#include "tables/sinks/record_item.hpp"

namespace tailrace::sinks {
namespace {

constexpr std::string_view s3_scheme = "s3://";
/// A reader that is started beside us may be a moment late.
constexpr Duration time_for_pipe_reader = 5s;

struct S3Location {
  std::string bucket;
  std::string prefix;
};

S3Location split_s3_url(std::string_view url) {
  url.remove_prefix(s3_scheme.size());
  const size_t slash = std::min(url.find('/'), url.size());
  std::string prefix(url.substr(std::min(slash + 1, url.size())));
  if (!prefix.empty() && !prefix.ends_with('/')) prefix += '/';
  return {std::string(url.substr(0, slash)), prefix};
}

/// S3 checks the permission before it compares a body with its digest. So an upload with a wrong digest tries what a
/// dead letter needs, and stores nothing. Deleting a trial object would take another permission, and leave a version.
Task<> try_bucket(aws::Client& client, S3Location location, Logger log) {
  const std::string key = fmt::format("{}trial-{}.json", location.prefix, client.runtime().random_uuid());
  aws::Call put{.operation = "PutObject",
                .resource = fmt::format("bucket '{}'", location.bucket),
                .http = {.method = "PUT", .body = "{}"},
                .accept = {"BadDigest"},
                .subject = {"Bucket", location.bucket}};
  for (const std::string_view segment : split(key, '/')) put.http.url += "/" + url_escaped(segment);
  put.http.headers = {{"Content-Type", "application/octet-stream"},
                      {"Content-MD5", to_base64(std::string(sizeof(Md5), '\0'))}};
  const aws::Reply reply = co_await client.send(std::move(put));

  s3::Bucket bucket(client, location.bucket);
  if (reply.error.empty()) {
    // Some stand-ins for S3 ignore the digest.
    if (const auto removed = co_await attempt(bucket.remove(key)); !removed)
      log.warning("the trial object '{}' is left in bucket '{}': {}", key, location.bucket, removed.error().what());
    co_return;
  }
  // MinIO compares the digest before it looks for the bucket. A part of an upload that does not exist shows that.
  s3::Upload unknown{key, "none"};
  const Result<std::string> part = co_await attempt(bucket.upload_part(std::move(unknown), 1, "{}"));
  if (!part && part.error().service_code() == "NoSuchBucket") throw Error(part.error());
}

}  // namespace

std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure) {
  return fmt::format("record {}/{} of {} cannot be stored in table '{}': {}", record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, table, failure.what());
}

DeadLetters::DeadLetters(Runtime& runtime, std::string place, const std::function<aws::Access()>& access, Logger log)
    : runtime_(runtime), place_(std::move(place)), log_(std::move(log)) {
  if (to_lower(place_).starts_with(s3_scheme)) {
    s3::check_bucket_name(split_s3_url(place_).bucket);
    s3_ = std::make_unique<aws::Client>(runtime, access(), aws::s3, aws::ClientOptions{log_});
  } else if (has_place()) {
    file_ = std::make_shared<DeadLetterFile>(place_);
    file_turns_ = std::make_unique<Semaphore>(runtime, 1);
  }
}

Task<> DeadLetters::check() {
  if (checked_ || !has_place()) co_return;
  if (s3_) {
    co_await check_bucket();
  } else {
    co_await check_file();
  }
  checked_ = true;
}

Task<> DeadLetters::check_file() {
  const Semaphore::Permit turn = co_await file_turns_->acquire();
  const Instant deadline = runtime_.now() + time_for_pipe_reader;
  for (;;) {
    auto prepare = [file = file_] { return file->prepare(); };
    if (co_await runtime_.offload(Pool::blocking_io, std::move(prepare))) co_return;
    if (runtime_.now() >= deadline) {
      throw Error(Errc::invalid_argument,
                  fmt::format("cannot write dead letters to '{}': nothing reads that pipe", place_),
                  "start its reader first");
    }
    co_await runtime_.sleep(20ms);
  }
}

Task<> DeadLetters::check_bucket() {
  const Result<> tried = co_await attempt(try_bucket(*s3_, split_s3_url(place_), log_));
  if (tried) co_return;
  const Error& error = tried.error();
  const bool may_pass = aws::is_transient(error) || error.code() == Errc::no_credentials;
  throw Error(may_pass ? error.code() : Errc::invalid_argument,
              fmt::format("cannot write dead letters to '{}': {}", place_, error.cause()), error.remedy(),
              error.service_code());
}

Task<> DeadLetters::take(Parcel& parcel, const Record& record, std::string table, Error failure) {
  const ShardInfo& shard = parcel.shard;
  const std::string what = describe_refusal(shard, record, table, failure);
  if (!has_place()) {
    parcel.blame = Parcel::Blame::record;
    throw Error(failure.code(), what, "the shard stops here until that is mended, or --dead-letters gives it a place");
  }
  Item letter = origin_of(parcel, record);
  letter.emplace("data", AttributeValue::Binary{std::string(record.data())});
  letter.emplace("failure", to_valid_utf8(failure.what()));
  std::string line = items::to_json(letter, items::JsonStyle::plain);
  if (s3_) {
    const S3Location location = split_s3_url(place_);
    const std::string key = fmt::format("{}{}.json", location.prefix, position_text(shard, record));
    s3::Bucket bucket(*s3_, location.bucket);
    co_await bucket.put(key, std::move(line));
  } else {
    const Semaphore::Permit turn = co_await file_turns_->acquire();
    auto append = [file = file_, text = std::move(line)] { file->append(text); };
    co_await runtime_.offload(Pool::blocking_io, std::move(append));
  }
  ++taken_;
  parcel.findings->add({.set_aside = ++parcel.dead_letters, .failure = Error(Errc::invalid_argument, what)});
  log_.error("{}; it is now in {}", what, place_);
}

}  // namespace tailrace::sinks
