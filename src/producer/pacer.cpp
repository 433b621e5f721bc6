#include "producer/pacer.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::producer {
namespace {

constexpr double shard_entries_per_second = 1000;
constexpr double shard_bytes_per_second = 1 << 20;
/// AWS states the limit as 1 MB, and this part of 1 MiB is under that by either reading.
constexpr double steady_part = 0.95;
constexpr double burst_seconds = 0.25;
/// Over a second, since the network can bring two calls closer together than they were sent.
constexpr Duration window_length = 1030ms;

constexpr double share_kept_at_cut = 0.8;
constexpr double share_gained_per_second = 0.05;
/// A producer that never slows down must not starve this one.
constexpr double least_share = 0.05;
constexpr Duration longest_pause = 1s;

}  // namespace

Pacer::Pacer(Instant now, size_t shards) : shards_(static_cast<double>(shards)), updated_at_(now), cut_at_(now) {
  balance_ = {limit().entries * steady_part * burst_seconds, limit().bytes * steady_part * burst_seconds};
}

Pacer::Amount Pacer::limit() const { return {shards_ * shard_entries_per_second, shards_ * shard_bytes_per_second}; }

double Pacer::share(Instant now) const {
  return std::min(1.0, share_after_cut_ + (share_gained_per_second * to_seconds(now - cut_at_)));
}

bool Pacer::is_at_limit(Instant now) const {
  constexpr double nearly_all = 0.8;
  if (limited_at_ <= now - 1s) return false;
  const bool is_in_deep_debt = balance_.bytes < -limit().bytes * burst_seconds;
  return share(now) < 1 || is_in_deep_debt || in_window_.entries >= nearly_all * limit().entries ||
         in_window_.bytes >= nearly_all * limit().bytes;
}

void Pacer::advance(Instant now) {
  if (now == updated_at_) return;
  const double seconds = to_seconds(now - std::exchange(updated_at_, now));
  const auto refill = [&](double& balance, double per_second) {
    const double rate = per_second * steady_part * share(now);
    balance = std::min(balance + (rate * seconds), rate * burst_seconds);
  };
  refill(balance_.entries, limit().entries);
  refill(balance_.bytes, limit().bytes);
  for (; !window_.empty() && window_.front().time + window_length <= now; window_.pop_front()) {
    in_window_.entries -= window_.front().amount.entries;
    in_window_.bytes -= window_.front().amount.bytes;
  }
}

void Pacer::rest(Instant now, Duration at_least) {
  const Duration since_origin = (now + at_least).time_since_epoch();
  rests_until_ = std::max(rests_until_, Instant((since_origin / tick + 1) * tick));
}

bool Pacer::admits(Instant now) {
  if (now < rests_until_) return false;
  advance(now);
  if (balance_.entries > 0 && balance_.bytes > 0 && in_window_.entries < limit().entries &&
      in_window_.bytes < limit().bytes) {
    return true;
  }
  limited_at_ = now;
  rest(now, {});
  return false;
}

void Pacer::spend(Instant now, size_t bytes) {
  if (window_.empty() || window_.back().time != now) window_.emplace_back(now);
  for (Amount* total : {&window_.back().amount, &in_window_}) {
    total->entries += 1;
    total->bytes += static_cast<double>(bytes);
  }
  balance_.entries -= 1;
  balance_.bytes -= static_cast<double>(bytes);
}

void Pacer::refund(size_t bytes) {
  balance_.entries += 1;
  balance_.bytes += static_cast<double>(bytes);
}

void Pacer::note_failure(Instant now, Instant sent_at) {
  if (sent_at <= failed_at_) return;
  failed_at_ = now;
  rest(now, std::exchange(pause_, std::min(2 * pause_, longest_pause)));
}

void Pacer::note_throttled(Instant now, Instant sent_at) {
  advance(now);
  limited_at_ = now;
  // The shard has just shown that it has nothing saved up.
  balance_ = {std::min(balance_.entries, 0.0), std::min(balance_.bytes, 0.0)};
  if (sent_at >= cut_at_) {
    share_after_cut_ = std::max(least_share, share(now) * share_kept_at_cut);
    cut_at_ = now;
  }
  note_failure(now, sent_at);
}

}  // namespace tailrace::producer
