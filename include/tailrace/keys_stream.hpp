#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/aws_options.hpp"
#include "tailrace/keys.hpp"
#include "tailrace/position.hpp"

namespace tailrace::keys {

/// The arrival times of the records to sample.
struct SampleWindow {
  /// By default five minutes before `until`. `Start::latest()` is refused.
  Start from{};
  /// By default now.
  std::optional<Timestamp> until{};
};

/// A Kinesis stream, as the advisor's target, as its traffic, or as both. It only reads, and touches no lease table.
///
///     keys::LiveStream stream("orders");
///     keys::Advisor advisor(stream.target());
///     stream.sample(advisor);
///
/// Use it from one thread at a time. Every call blocks, and failures throw `Error`.
class LiveStream {
 public:
  /// Lists the shards, which the other calls then take as fixed. `stream` is a name or an ARN.
  explicit LiveStream(const std::string& stream, const AwsOptions& aws = {});
  LiveStream(LiveStream&&) noexcept;
  LiveStream& operator=(LiveStream&&) noexcept;
  ~LiveStream();

  /// Its open shards. In `AUTO` mode, records are spread evenly over them whatever their keys.
  Target target(std::string_view key_field = "partitionKey");

  /// Adds every shard's records in the window to `advisor`, on the calling thread. It pauses between reads, to leave
  /// the stream's consumers about half of each shard's read quota. Throws `Errc::invalid_argument` if there are none.
  void sample(Advisor& advisor, const SampleWindow& window = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace::keys
