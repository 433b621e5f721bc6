#include "producer/stream_layout.hpp"

#include <algorithm>

#include "base/runtime/backoff.hpp"
#include "source/kinesis/resend_promise.hpp"

namespace tailrace::producer {
namespace {

using kinesis::Shard;

/// An account may describe only 20 streams a second, and it may have thousands of producers.
constexpr Duration description_interval = 5min;
/// For a stream in AUTO mode, whose keys need their order again as soon as it leaves that mode.
constexpr Duration short_description_interval = 30s;
/// For how long one misplaced entry turns aggregation off, whatever the description says.
constexpr Duration memory_of_ignored_key = 5min;
/// After a silence this long, the stream may have been deleted and made again, with other ranges under the same ids.
constexpr Duration longest_trusted_silence = 5s;
constexpr Duration patience_for_listing = 1s;
constexpr Duration memory_of_unlisted_shard = 1min;

}  // namespace

std::vector<Shard> open_shards_in(std::vector<Shard> listing) {
  std::set<std::string> parents;
  for (const Shard& shard : listing) parents.insert(shard.parents.begin(), shard.parents.end());
  std::erase_if(listing, [&](const Shard& shard) { return !shard.open || parents.contains(shard.id); });
  std::ranges::sort(listing, {}, [](const Shard& shard) { return shard.range.first; });
  kinesis::HashKey next = 0;
  for (const Shard& shard : listing) {
    if (shard.range.first != next) return {};
    next = shard.range.last + 1;
  }
  return next == 0 ? listing : std::vector<Shard>();  // Past the last hash key, it wraps around.
}

StreamLayout::StreamLayout(kinesis::Stream& stream, bool wants_aggregates, std::function<void()> on_change)
    : stream_(stream),
      runtime_(stream.client().runtime()),
      wants_aggregates_(wants_aggregates),
      on_change_(std::move(on_change)),
      look_wanted_(runtime_),
      listed_(runtime_) {}

size_t StreamLayout::shard_count() const {
  if (!open_shards_.empty()) return open_shards_.size();
  return std::max({size_t{1}, unlisted_.size(), summary_ ? static_cast<size_t>(summary_->open_shards) : 0});
}

size_t StreamLayout::record_limit() const {
  if (!summary_) return kinesis::max_record_bytes;
  return std::clamp(static_cast<size_t>(summary_->max_record_kib) << 10, kinesis::usual_record_limit,
                    kinesis::max_record_bytes);
}

Instant StreamLayout::next_description_time() {
  const bool is_settled = summary_ ? summary_->distributes_by_key && !has_seen_key_ignored_ : is_description_denied_;
  const Duration interval = is_settled ? description_interval : short_description_interval;
  return runtime_.now() + runtime_.random_between(interval, 2 * interval);
}

Task<Result<>> StreamLayout::describe() {
  const Result<kinesis::StreamSummary> summary = co_await attempt(stream_.describe());
  is_description_denied_ = !summary && summary.error().code() == Errc::access_denied;
  is_described_as_auto_ = summary && !summary->distributes_by_key;
  if (summary) {
    summary_ = *summary;
    fingerprint_ = kinesis::stream_fingerprint(summary->arn, summary->created);
  }
  if (runtime_.now() - key_ignored_at_ >= memory_of_ignored_key) has_seen_key_ignored_ = false;
  next_description_ = next_description_time();
  co_return summary.transform([](const auto&) {});
}

Task<Result<>> StreamLayout::list() {
  const Result<std::vector<Shard>> listing = co_await attempt(kinesis::list_shards(stream_));
  // Once it has worked, a denial is more likely to pass than to last.
  is_listing_denied_ = !listing && listing.error().code() == Errc::access_denied && open_shards_.empty();
  if (!listing) co_return std::unexpected(listing.error());
  std::vector<Shard> open = open_shards_in(*listing);
  if (open.empty()) co_return Result<>();

  open_shards_ = std::move(open);
  ranges_.clear();
  for (const Shard& shard : *listing) ranges_.emplace(shard.id, shard.range);
  std::erase_if(unlisted_, [this](const auto& named) {
    return ranges_.contains(named.first) || runtime_.now() - named.second > memory_of_unlisted_shard;
  });
  is_in_doubt_ = false;
  last_contact_ = runtime_.now();
  listed_.notify();
  co_return Result<>();
}

Task<> StreamLayout::learn() {
  Result<> described = co_await describe();
  while (described && summary_->status == "CREATING") {
    co_await runtime_.sleep(500ms);
    described = co_await describe();
  }
  if (!described && !is_description_denied_ && described.error().code() != Errc::throttled)
    throw Error(described.error());
  const Result<> listed = co_await list();
  if (!listed && (listed.error().code() == Errc::not_found || (is_listing_denied_ && aggregates())))
    throw Error(listed.error());
  on_change_();
}

Task<> StreamLayout::keep_current() {
  for (Backoff backoff(100ms, 5s);;) {
    while (!needs_listing() && runtime_.now() < next_description_) co_await look_wanted_.wait(next_description_);
    // Writing goes on with what is known, so a failure here only means another look later.
    if (runtime_.now() >= next_description_) {
      std::ignore = co_await describe();
      on_change_();
    }
    std::ignore = co_await list();
    on_change_();
    if (needs_listing()) {
      co_await runtime_.sleep(backoff.next(runtime_));
    } else {
      backoff.reset();
    }
  }
}

void StreamLayout::doubt_if_silent() {
  if (is_in_doubt_ || !aggregates() || runtime_.now() - last_contact_ <= longest_trusted_silence) return;
  is_in_doubt_ = true;
  doubted_at_ = runtime_.now();
  look_wanted_.notify();
}

Instant StreamLayout::listing_awaited_until() const {
  return is_in_doubt_ ? doubted_at_ + patience_for_listing : Instant::min();
}

void StreamLayout::note_stored_in(const std::string& shard_id) {
  doubt_if_silent();
  const Instant now = last_contact_ = runtime_.now();
  if (!ranges_.contains(shard_id) && unlisted_.insert_or_assign(shard_id, now).second && open_shards_.empty())
    on_change_();
  if (needs_listing()) look_wanted_.notify();
}

std::optional<kinesis::HashRange> StreamLayout::range_of(const std::string& shard_id) const {
  const auto known = ranges_.find(shard_id);
  return known == ranges_.end() || is_in_doubt_ ? std::nullopt : std::optional(known->second);
}

Task<> StreamLayout::await_range_of(const std::string& shard_id, Instant deadline) {
  co_await listed_.until([&] { return range_of(shard_id).has_value(); }, deadline);
}

void StreamLayout::note_key_ignored() {
  if (!distributes_by_key()) return;
  key_ignored_at_ = runtime_.now();
  if (std::exchange(has_seen_key_ignored_, true)) return;
  next_description_ = runtime_.now();
  look_wanted_.notify();
  on_change_();
}

}  // namespace tailrace::producer
