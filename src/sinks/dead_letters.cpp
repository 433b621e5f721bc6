#include "sinks/dead_letters.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "items/plain_json.hpp"
#include "s3/bucket.hpp"
#include "sinks/record_item.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tailrace::sinks {
namespace {

constexpr std::string_view s3_scheme = "s3://";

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

/// Dead letters hold whole records, so only their owner may read them. An existing file keeps a mode that someone
/// chose, but not 0644, which is what a file gets when nobody does.
std::FILE* open_for_owner(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor < 0) return nullptr;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && status.st_mode == (S_IFREG | 0644)) std::ignore = fchmod(descriptor, 0600);
  std::FILE* file = fdopen(descriptor, "a+");
  if (file == nullptr) close(descriptor);
  return file;
}

void append_line_durably(const std::string& path, const std::string& line) {
  static std::mutex one_line_at_a_time;
  const std::scoped_lock lock(one_line_at_a_time);
  const auto close = [](std::FILE* open) { std::ignore = std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(open_for_owner(path), close);
  // A full disk or a crash may have cut the last line short.
  const bool torn = file && std::fseek(file.get(), -1, SEEK_END) == 0 && std::fgetc(file.get()) != '\n';
  const std::string text = (torn ? "\n" : "") + line + "\n";
  if (!file || std::fseek(file.get(), 0, SEEK_END) != 0 ||
      std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 || !sync_folder_of(path)) {
    throw Error(Errc::io,
                fmt::format("cannot write a dead letter to '{}': {}", path, std::generic_category().message(errno)));
  }
}

}  // namespace

std::string describe_refusal(const ShardInfo& shard, const Record& record, std::string_view table,
                             const Error& failure) {
  return fmt::format("record {}/{} of {} cannot be stored in table '{}': {}", record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, table, failure.what());
}

DeadLetters::DeadLetters(Runtime& runtime, std::string place, const std::function<aws::Access()>& access, Logger log)
    : runtime_(runtime), place_(std::move(place)), log_(std::move(log)) {
  if (!place_.starts_with(s3_scheme)) return;
  s3::check_bucket_name(split_s3_url(place_).bucket);
  s3_ = std::make_unique<aws::Client>(runtime, access(), aws::s3);
}

Task<> DeadLetters::take(Parcel& parcel, const Record& record, std::string table, Error failure) {
  const ShardInfo& shard = parcel.shard;
  const std::string what = describe_refusal(shard, record, table, failure);
  if (!has_place()) {
    parcel.blame = Parcel::Blame::record;
    throw Error(failure.code(), what, "the shard stops here until that is mended, or dead letters are given a place");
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
    auto append = [path = place_, text = std::move(line)] { append_line_durably(path, text); };
    co_await runtime_.offload(Pool::blocking_io, std::move(append));
  }
  ++taken_;
  parcel.findings->add({.set_aside = ++parcel.dead_letters, .failure = Error(Errc::invalid_argument, what)});
  log_.error("{}; it is now in {}", what, place_);
}

}  // namespace tailrace::sinks
