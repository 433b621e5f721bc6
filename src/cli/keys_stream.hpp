#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/keys.hpp"
#include "tailrace/record.hpp"

namespace tailrace::cli {

/// A live stream, as the advisor sees it. It only reads, and touches no lease table.
class StreamSampler {
 public:
  StreamSampler(const AwsOptions& options, const std::string& stream);
  ~StreamSampler();

  std::vector<keys::StreamShard> open_shards() const;
  /// False in `AUTO` mode.
  bool distributes_by_key() const;

  /// Reads every shard from `from` (`oldest`, a time, or if empty five minutes before the end) to `until` (a time,
  /// or if empty now).
  void sample(const std::string& from, const std::string& until, const std::function<void(const Record&)>& take);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace::cli
