#include "aws/credentials/cache.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::aws {
namespace {

constexpr Duration margin_before_expiry = 15min;
/// Keys without an expiry are read again too, because files get rotated.
constexpr Duration interval_without_expiry = 5min;
constexpr Duration least_refresh_interval = 10s;
constexpr Duration failure_report_interval = 30s;

}  // namespace

CredentialCache::CredentialCache(Runtime& runtime, CredentialSource source, std::string_view service_name, Logger log,
                                 std::function<WallTime()> service_time)
    : runtime_(runtime),
      source_(std::move(source)),
      service_name_(service_name),
      log_(std::move(log)),
      service_time_(std::move(service_time)),
      refreshed_(runtime),
      background_(runtime) {}

Task<Credentials> CredentialCache::get(Instant deadline) {
  if (!credentials_) {
    start_refresh();
    co_await refreshed_.until([this] { return !refreshing_; });
    if (!credentials_) std::rethrow_exception(failure_);
  } else if (service_time_() >= credentials_->expires.value_or(WallTime::max())) {
    co_await refresh_early(deadline);
  } else if (runtime_.now() >= refresh_at_) {
    start_refresh();
  }
  used_since_refresh_ = true;
  co_return *credentials_;
}

Task<> CredentialCache::replace(std::string refused_access_key, Instant deadline) {
  if (credentials_ && credentials_->access_key == refused_access_key) co_await refresh_early(deadline);
}

Task<> CredentialCache::refresh_early(Instant deadline) {
  if (!refreshing_ && runtime_.now() >= early_refresh_at_) {
    if (runtime_.now() > early_refresh_at_ + 1min) early_refresh_backoff_.reset();
    early_refresh_at_ = runtime_.now() + early_refresh_backoff_.next(runtime_);
    start_refresh();
  }
  co_await refreshed_.until([this] { return !refreshing_; }, deadline);
}

void CredentialCache::start_refresh() {
  if (!std::exchange(refreshing_, true)) background_.spawn(refresh());
}

Task<> CredentialCache::refresh() {
  try {
    keep(co_await runtime_.offload(Pool::blocking_io, source_));
  } catch (const std::exception& error) {
    failure_ = std::current_exception();
    if (credentials_) report_failure(error.what());
  }
  if (failure_) schedule_refresh(runtime_.random_between(least_refresh_interval / 2, least_refresh_interval));
  refreshing_ = false;
  used_since_refresh_ = false;
  refreshed_.notify();
}

void CredentialCache::keep(Credentials fresh) {
  if (std::exchange(failure_, nullptr) && credentials_) log_.info("refreshed the credentials for {}", service_name_);
  credentials_ = std::move(fresh);
  if (!credentials_->expires) return schedule_refresh(interval_without_expiry);
  // The cap keeps an expiry in the year 9999 from overflowing a Duration.
  const Duration life = std::min<std::chrono::milliseconds>(*credentials_->expires - service_time_(), 24h);
  schedule_refresh(std::max({life - margin_before_expiry, life / 2, least_refresh_interval}));
}

void CredentialCache::report_failure(std::string_view reason) {
  if (runtime_.now() < report_failure_at_) return;
  report_failure_at_ = runtime_.now() + failure_report_interval;
  const std::string expiry = credentials_->expires ? ", and expire at " + format_time(*credentials_->expires) : "";
  log_.warning("could not refresh the credentials for {}; the old ones stay in use{}: {}", service_name_, expiry,
               reason);
}

void CredentialCache::schedule_refresh(Duration delay) {
  refresh_at_ = runtime_.now() + delay;
  timer_ = runtime_.call_at(refresh_at_, [this] {
    if (used_since_refresh_) start_refresh();
  });
}

}  // namespace tailrace::aws
