#include "source/dead_letters/place.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/runtime/task_group.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"
#include "source/lines/record_line.hpp"

namespace tailrace::source {
namespace {

/// A reader that is started beside us may be a moment late.
constexpr Duration time_for_pipe_reader = 5s;
constexpr size_t concurrent_uploads = 16;

}  // namespace

DeadLetter::DeadLetter(const ShardInfo& shard, const Record& record, std::string_view failure)
    : name(position_text(shard, record)), line(format_record_line(shard, record, failure)) {}

DeadLetterPlace::DeadLetterPlace(Runtime& runtime, std::string address, const std::function<aws::Access()>& access,
                                 Logger log)
    : runtime_(runtime), address_(std::move(address)), log_(std::move(log)), file_permit_(runtime) {
  if (s3::is_bucket_address(address_)) {
    const std::string path = address_.substr(s3::scheme.size());
    const std::string name = path.substr(0, path.find('/'));
    s3::check_bucket_name(name);
    prefix_ = path.substr(std::min(name.size() + 1, path.size()));
    if (!prefix_.empty() && !prefix_.ends_with('/')) prefix_ += '/';
    s3_ = std::make_unique<aws::Client>(runtime, access(), aws::s3, aws::ClientOptions{log_});
    bucket_.emplace(*s3_, name);
  } else if (exists()) {
    file_ = std::make_shared<DeadLetterFile>(address_);
  }
}

Task<> DeadLetterPlace::check() {
  if (checked_ || !exists()) co_return;
  if (file_) {
    co_await check_file();
  } else if (const Result<> tried = co_await attempt(check_bucket()); !tried) {
    const Error& error = tried.error();
    const bool may_pass = aws::is_transient(error) || error.code() == Errc::no_credentials;
    throw Error(may_pass ? error.code() : Errc::invalid_argument,
                fmt::format("cannot write dead letters to '{}': {}", address_, error.cause()), error.remedy(),
                error.service_code());
  }
  checked_ = true;
}

Task<> DeadLetterPlace::check_file() {
  const Semaphore::Permit permit = co_await file_permit_.acquire();
  const Instant deadline = runtime_.now() + time_for_pipe_reader;
  for (;;) {
    auto prepare = [file = file_] { return file->prepare(); };
    if (co_await runtime_.offload(Pool::blocking_io, std::move(prepare)) == DeadLetterFile::State::ready) co_return;
    if (runtime_.now() >= deadline) {
      throw Error(Errc::invalid_argument,
                  fmt::format("cannot write dead letters to '{}': nothing reads that pipe", address_),
                  "start its reader first");
    }
    co_await runtime_.sleep(20ms);
  }
}

/// S3 checks the permission before it compares a body with its digest. So an upload with a wrong digest tries what a
/// dead letter needs, and stores nothing. Deleting a trial object would take another permission, and leave a version.
Task<> DeadLetterPlace::check_bucket() {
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

Task<> DeadLetterPlace::keep(std::span<const DeadLetter> letters) {
  if (bucket_) {
    co_return co_await for_each_concurrently(runtime_, letters, concurrent_uploads, [this](const DeadLetter& letter) {
      return bucket_->put(fmt::format("{}{}.json", prefix_, letter.name), letter.line);
    });
  }
  std::string lines;
  for (const DeadLetter& letter : letters) lines.append(lines.empty() ? "" : "\n").append(letter.line);
  const Semaphore::Permit permit = co_await file_permit_.acquire();
  auto append = [file = file_, text = std::move(lines)] { file->append(text); };
  co_await runtime_.offload(Pool::blocking_io, std::move(append));
}

}  // namespace tailrace::source
