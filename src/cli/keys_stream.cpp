#include "cli/keys_stream.hpp"

#include <fmt/format.h>

#include "aws/kinesis/stream.hpp"
#include "base/runtime/backoff.hpp"
#include "base/runtime/event_loop.hpp"
#include "base/runtime/task_group.hpp"
#include "base/text.hpp"
#include "source/kinesis/records_reply.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t shards_sampled_at_once = 16;
constexpr int max_sample_attempts = 8;

struct SampleWindow {
  std::optional<WallTime> from;
  WallTime until;
};

/// The stream's real consumers share each shard's 5 reads and 2 MiB a second, so leave them at least half.
Duration pause_after(size_t bytes) { return std::max<Duration>(500ms, bytes * 1us); }

Task<HttpResponse> get_sample_records(kinesis::Stream& stream, std::string iterator) {
  Runtime& runtime = stream.client().runtime();
  Backoff backoff(500ms, 8s);
  for (int attempt = 1;; ++attempt) {
    try {
      co_return co_await stream.get_records(iterator, kinesis::max_records_per_read);
    } catch (const Error& error) {
      if (!aws::is_transient(error) || attempt == max_sample_attempts) throw;
    }
    co_await runtime.sleep(backoff.next(runtime));
  }
}

Task<> sample_shard(kinesis::Stream& stream, const kinesis::Shard& shard, SampleWindow window,
                    const std::function<void(const Record&)>& take) {
  const kinesis::Cursor cursor =
      window.from ? kinesis::Cursor{.type = "AT_TIMESTAMP", .time = window.from} : kinesis::Cursor{};
  std::string iterator = co_await stream.shard_iterator(shard.id, cursor);
  const auto read = [&]() -> Task<kinesis::RecordsReply> {
    HttpResponse response = co_await get_sample_records(stream, iterator);
    co_return kinesis::decode_records_reply(std::move(response.body), {.shard_range = shard.range});
  };
  while (true) {
    kinesis::RecordsReply reply = co_await read();
    if (reply.ends_without_children()) reply = co_await read();
    for (const Record& record : reply.records) {
      if (record.arrival_time() <= window.until) take(record);
    }
    const bool passed_the_end = !reply.records.empty() && reply.records.back().arrival_time() > window.until;
    const bool caught_up = reply.stored_records == 0 && reply.lag == 0ms;
    if (passed_the_end || caught_up || reply.ends_shard) co_return;
    iterator = reply.next_iterator;
    co_await stream.client().runtime().sleep(pause_after(reply.stored_bytes));
  }
}

}  // namespace

struct StreamSampler::State {
  State(const aws::Access& access, const std::string& name)
      : loop({.ca_bundle = access.ca_bundle}), client(loop, access, aws::kinesis), stream(client, name) {}

  EventLoop loop;
  aws::Client client;
  kinesis::Stream stream;
  std::vector<kinesis::Shard> shards = loop.run(list_shards(stream));
};

StreamSampler::StreamSampler(const AwsOptions& options, const std::string& stream)
    : state_(std::make_unique<State>(aws::resolve_access(options), stream)) {}

StreamSampler::~StreamSampler() = default;

std::vector<keys::StreamShard> StreamSampler::open_shards() const {
  std::vector<keys::StreamShard> open;
  for (const kinesis::Shard& shard : state_->shards) {
    if (shard.open) open.push_back({shard.id, fmt::to_string(shard.range.first)});
  }
  return open;
}

bool StreamSampler::distributes_by_key() const {
  const Result<kinesis::StreamSummary> summary = state_->loop.run(attempt(state_->stream.describe()));
  // Taking the keys to count errs towards finding hot shards.
  if (!summary && summary.error().code() != Errc::access_denied) throw Error(summary.error());
  return !summary || summary->distributes_by_key;
}

void StreamSampler::sample(const std::string& from, const std::string& until,
                           const std::function<void(const Record&)>& take) {
  // The service tells its time only to the second.
  SampleWindow window{.until = until.empty() ? state_->client.service_time() + 1s : parse_time(until)};
  if (to_lower(from) != "oldest") window.from = from.empty() ? window.until - 5min : parse_time(from);
  bool any = false;
  const std::function<void(const Record&)> note = [&](const Record& record) {
    any = true;
    take(record);
  };
  state_->loop.run(for_each_concurrently(
      state_->loop, state_->shards, shards_sampled_at_once,
      [&](const kinesis::Shard& shard) { return sample_shard(state_->stream, shard, window, note); }));
  if (any) return;
  throw Error(Errc::invalid_argument,
              fmt::format("stream '{}' has no record from {} to {}", state_->stream.name(),
                          window.from ? format_time(*window.from) : "its start", format_time(window.until)),
              "choose another time with --from and --until");
}

}  // namespace tailrace::cli
