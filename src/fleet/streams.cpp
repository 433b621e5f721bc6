#include "fleet/streams.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "aws/endpoint.hpp"
#include "base/runtime/task_group.hpp"
#include "base/text.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration identify_again_after = 30s;
/// For a start of "now" by a clock that is a little ahead. Reading begins when that time has come.
constexpr auto clock_tolerance = 30s;
constexpr size_t concurrent_descriptions = 4;

}  // namespace

StreamName::StreamName(std::string_view text) : name(kinesis::stream_name_of(text)) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() == 6 && parts[0] == "arn") account = parts[4];
  if (parts.size() == 3 && parse_number<int64_t>(parts[2]).value_or(0) > 0) {
    account = parts[0];
    name = parts[1];
    epoch = parts[2];
  }
  if (!is_resource_name(name) || (parts.size() > 1 && (account.size() != 12 || !all_digits(account)))) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not a stream's name, ARN or identifier", text),
                "a name has letters, digits, '_', '.' and '-', and an identifier is like 123456789012:orders:1");
  }
}

bool StreamName::matches(const StreamName& other) const {
  const auto agree = [](const std::string& a, const std::string& b) { return a.empty() || b.empty() || a == b; };
  return name == other.name && agree(account, other.account) && agree(epoch, other.epoch);
}

std::string StreamName::arn_in(std::string_view region) const {
  return fmt::format("arn:{}:kinesis:{}:{}:stream/{}", aws::partition_of(region).name, region, account, name);
}

void check_stream_list(std::span<const StreamOptions> list) {
  std::multimap<std::string, StreamName> seen;
  for (const StreamOptions& options : list) {
    const StreamName stream(options.stream);
    const auto [first, last] = seen.equal_range(stream.name);
    if (std::any_of(first, last, [&](const auto& other) { return stream.matches(other.second); })) {
      throw Error(Errc::invalid_argument, fmt::format("stream '{}' is in the list twice", stream.name),
                  "tell streams of one name apart by their ARNs or identifiers");
    }
    seen.emplace(stream.name, stream);
  }
}

std::optional<Error> refuse_future_start(const Start& start, WallTime service_time) {
  if (start.kind != Start::Kind::time || start.time <= service_time + clock_tolerance) return std::nullopt;
  return Error(Errc::invalid_argument,
               fmt::format("reading cannot begin at {}, which is in the future", format_time(start.time)),
               "give a time that has passed, or begin at latest; a time without an offset is in UTC");
}

std::string describe_start(std::optional<WallTime> start) {
  return start ? "the records that arrive from " + format_time(*start) : "the oldest record";
}

Streams::Streams(aws::Client& client, const Logger& log, const StreamOptions& single, std::vector<StreamOptions> list,
                 Start default_start)
    : client_(client),
      log_(log),
      many_(single.stream.empty()),
      default_start_(default_start),
      replaced_(client.runtime()) {
  if (!many_) by_id_.try_emplace("", client, single.stream);
  replace(many_ ? std::move(list) : std::vector{single});
}

kinesis::Stream& Streams::at(const std::string& id) {
  if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
  return by_id_.try_emplace(id, client_, StreamName(id).arn_in(client_.region())).first->second;
}

StreamIdentity& Streams::identity(const std::string& id) { return identities_.try_emplace(id, at(id)).first->second; }

Task<std::vector<kinesis::Shard>> Streams::list_shards(std::string id, std::optional<WallTime> since) {
  co_return keyed(id, co_await at(id).list_shards(since));
}

std::vector<Streams::Listed> Streams::wanted() const {
  std::vector<Listed> streams;
  for (const auto& [name, stream] : by_name_) {
    if (stream->summary && !stream->options.retired) streams.push_back(*stream);
  }
  return streams;
}

const Streams::Listed* Streams::find(const std::string& id) const {
  if (!many_) return by_name_.begin()->second.get();
  const StreamName name(id);
  const auto [first, last] = by_name_.equal_range(name.name);
  const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second->name.matches(name); });
  return found == last ? nullptr : found->second.get();
}

std::optional<WallTime> Streams::start_time(const Listed& stream) const {
  const Start& start = stream.options.start;
  if (start.kind == Start::Kind::oldest) return std::nullopt;
  if (start.kind == Start::Kind::time) return start.time;
  return listed_at(stream.id);
}

WallTime Streams::listed_at(const std::string& id) const {
  const Listed* stream = find(id);
  const Duration age = client_.runtime().now() - (stream != nullptr ? stream->since : launched_);
  // Too early a time only adds a few records. Too late a one, from a clock that is ahead, would skip some.
  return client_.earliest_service_time() - std::chrono::ceil<std::chrono::milliseconds>(age);
}

bool Streams::is_in_future(WallTime time) const { return time > client_.service_time() + clock_tolerance; }

void Streams::replace(std::vector<StreamOptions> list) {
  check_stream_list(list);
  decltype(by_name_) streams;
  for (StreamOptions& options : list) {
    if (options.start.kind == Start::Kind::by_default) options.start = default_start_;
    const StreamName name(options.stream);
    const auto [first, last] = by_name_.equal_range(name.name);
    const auto before = std::find_if(first, last, [&](const auto& entry) {
      return entry.second->options.stream == options.stream && !entry.second->options.retired;
    });
    const auto stream =
        before != last ? before->second : std::make_shared<Listed>(options, name, client_.runtime().now());
    stream->options = std::move(options);
    streams.emplace(name.name, stream);
  }
  by_name_ = std::move(streams);
  ++revision_;
  replaced_.notify();
}

std::vector<std::shared_ptr<Streams::Listed>> Streams::unidentified() const {
  std::vector<std::shared_ptr<Listed>> streams;
  for (const auto& [name, stream] : by_name_) {
    if (!stream->summary && !stream->options.retired) streams.push_back(stream);
  }
  return streams;
}

Task<> Streams::identify(std::shared_ptr<Listed> stream) {
  const StreamName& name = stream->name;
  kinesis::Stream source(client_, name.epoch.empty() ? stream->options.stream : name.arn_in(client_.region()));
  kinesis::StreamSummary summary = co_await source.describe();
  if (!summary.ready)
    throw Error(Errc::unavailable, fmt::format("stream '{}' is still being created, or is being deleted", name.name));
  if (const auto refusal = refuse_future_start(stream->options.start, client_.service_time())) throw Error(*refusal);
  if (many_) {
    stream->name.account = StreamName(summary.arn).account;
    stream->id = fmt::format("{}:{}:{}", name.account, name.name,
                             name.epoch.empty() ? std::to_string(epoch_millis(summary.created) / 1000) : name.epoch);
    by_id_.try_emplace(stream->id, source);
  }
  identity(stream->id).expect(summary.created);
  stream->summary = std::move(summary);
  ++revision_;
}

Task<> Streams::identify_all() {
  const std::vector<std::shared_ptr<Listed>> streams = unidentified();
  co_await for_each_concurrently(client_.runtime(), streams, concurrent_descriptions,
                                 [this](const std::shared_ptr<Listed>& stream) { return identify(stream); });
}

Task<> Streams::follow() {
  for (;;) {
    const std::vector<std::shared_ptr<Listed>> streams = unidentified();
    Duration pause = identify_again_after;
    for (const std::shared_ptr<Listed>& stream : streams) {
      const Result<> result = co_await attempt(identify(stream));
      if (result) continue;
      log_.error("stream '{}' is not being read: {}", stream->name.name, result.error().what());
      if (aws::is_transient(result.error())) pause = client_.runtime().random_between(2s, 10s);
    }
    const auto is_new = [&](const std::shared_ptr<Listed>& stream) { return !std::ranges::contains(streams, stream); };
    co_await replaced_.until([&] { return std::ranges::any_of(unidentified(), is_new); },
                             client_.runtime().now() + pause);
  }
}

}  // namespace tailrace::fleet
