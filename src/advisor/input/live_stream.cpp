#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "advisor/input/intake.hpp"
#include "aws/kinesis/blocking_stream.hpp"
#include "base/runtime/task_group.hpp"
#include "source/kinesis/shard_cursor.hpp"
#include "tailrace/keys_stream.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t shards_sampled_at_once = 16;

Task<> sample_shard(kinesis::Stream& stream, source::ScanOptions options, WallTime until,
                    std::function<void(const Record&)> take) {
  kinesis::Scanner scanner(stream, options);
  while (true) {
    const source::Page page = co_await scanner.next(kinesis::max_records_per_read);
    for (const Record& record : page.records) {
      if (record.arrival_time() <= until) take(record);
    }
    const bool passed_the_end = !page.records.empty() && page.records.back().arrival_time() > until;
    if (passed_the_end || page.ends_shard || (page.stored_records == 0 && page.caught_up)) co_return;
    // The stream's real consumers share each shard's 5 reads and 2 MiB a second, so leave them at least half.
    co_await stream.client().runtime().sleep(std::max<Duration>(500ms, page.stored_bytes * 1us));
  }
}

}  // namespace

struct LiveStream::State : kinesis::BlockingStream {
  using BlockingStream::BlockingStream;

  std::vector<source::Shard> shards = loop.run(kinesis::list_shards(stream));
};

LiveStream::LiveStream(const std::string& stream, const AwsOptions& aws)
    : state_(std::make_unique<State>(stream, aws)) {}
LiveStream::LiveStream(LiveStream&&) noexcept = default;
LiveStream& LiveStream::operator=(LiveStream&&) noexcept = default;
LiveStream::~LiveStream() = default;

Target LiveStream::target(std::string_view key_field) {
  const Result<kinesis::StreamSummary> summary = state_->loop.run(attempt(state_->stream.describe()));
  // Without the permission to ask, keys are taken to place the records, which errs towards finding hot shards.
  if (!summary && summary.error().code() != Errc::access_denied) throw Error(summary.error());
  std::vector<StreamShard> open;
  for (const source::Shard& shard : state_->shards) {
    if (shard.open) open.push_back({shard.id, fmt::to_string(shard.range.first)});
  }
  Target target = Target::stream(open, key_field);
  target.ignores_partition_keys_ = summary && !summary->distributes_by_key;
  return target;
}

void LiveStream::sample(Advisor& advisor, const SampleWindow& window) {
  if (window.from.kind == Start::Kind::latest)
    throw Error(Errc::invalid_argument, "a sample cannot start at the latest record", "start at a time, or the oldest");
  // The service tells its time only to the second.
  const WallTime until = window.until.value_or(state_->client.service_time() + 1s);
  std::optional<WallTime> from;
  if (window.from.kind != Start::Kind::oldest)
    from = window.from.kind == Start::Kind::time ? window.from.time : until - 5min;

  bool has_records = false;
  state_->loop.run(for_each_concurrently(state_->loop, state_->shards, shards_sampled_at_once, [&](const auto& shard) {
    const auto take = [&, place = ShardInfo{state_->stream.name(), shard.id}](const Record& record) {
      has_records = true;
      advisor.intake_->add_record(place, record, record.arrival_time());
    };
    return sample_shard(state_->stream, {.shard = shard, .from = from, .patience = 45s}, until, take);
  }));
  if (has_records) return;
  throw Error(Errc::invalid_argument,
              fmt::format("stream '{}' has no record from {} to {}", state_->stream.name(),
                          from ? format_time(*from) : "its start", format_time(until)),
              "choose another time with --from and --until");
}

}  // namespace tailrace::keys
