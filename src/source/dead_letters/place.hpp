// Where records go that a handler or a sink cannot take, or that an operator skips: a file, a pipe or a bucket.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "aws/s3/bucket.hpp"
#include "base/logger.hpp"
#include "base/runtime/semaphore.hpp"
#include "source/dead_letters/dead_letter_file.hpp"
#include "tailrace/batch.hpp"

namespace tailrace::source {

struct DeadLetter {
  DeadLetter(const ShardInfo& shard, const Record& record, std::string_view failure);

  /// The same for each letter of one record.
  std::string name;
  std::string line;
};

class DeadLetterPlace {
 public:
  /// `address` is a file, a pipe, `s3://BUCKET/PREFIX` or empty. `access` is called only for a bucket.
  DeadLetterPlace(Runtime& runtime, std::string address, const std::function<aws::Access()>& access, Logger log);

  const std::string& address() const { return address_; }
  bool exists() const { return !address_.empty(); }

  /// Throws unless the place can be written, and leaves nothing in it. It must have returned before `keep`.
  Task<> check();

  /// Both return once the letters are kept durably.
  Task<> keep(const DeadLetter& letter) { return keep(std::span(&letter, 1)); }
  Task<> keep(std::span<const DeadLetter> letters);

 private:
  Task<> check_bucket();
  Task<> check_file();

  Runtime& runtime_;
  std::string address_;
  Logger log_;
  std::unique_ptr<aws::Client> s3_;
  std::optional<s3::Bucket> bucket_;
  std::string prefix_;
  std::shared_ptr<DeadLetterFile> file_;
  /// A write to a full pipe blocks its thread. One call at a time leaves the pool's others free to refresh credentials.
  Semaphore file_permit_;
  bool checked_ = false;
};

}  // namespace tailrace::source
