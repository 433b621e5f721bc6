#include "fleet/stream_identity.hpp"

#include <fmt/format.h>

namespace tailrace::fleet {
namespace {

/// Less than it takes to delete a stream and make another.
constexpr Duration answer_life = 2s;
/// An account may describe only 20 streams a second.
constexpr Duration pause_after_refusal = 20s;

/// A denial that is within its grace has the code `unavailable`.
bool is_refusal(const Error& error) {
  return error.code() == Errc::throttled || error.code() == Errc::access_denied ||
         error.service_code().starts_with("AccessDenied");
}

}  // namespace

void StreamIdentity::expect(WallTime created) {
  created_ = created;
  answer_ = created;
  answer_lasts_until_ = stream_.client().runtime().now() + answer_life;
}

void StreamIdentity::throw_if_replaced() const {
  if (!answer_ || !*answer_ || **answer_ == created_) return;
  throw Error(Errc::conflict,
              fmt::format("stream '{}' was deleted, and made again at {}", stream_.name(), format_time(**answer_)),
              "no checkpoint fits the new stream, so read it as a new application");
}

Task<> StreamIdentity::ask() {
  asking_ = true;
  const ScopeGuard on_exit([this] {
    asking_ = false;
    answered_.notify();
  });
  answer_ = (co_await attempt(stream_.describe())).transform([](const auto& summary) { return summary.created; });
  const bool refused = !*answer_ && is_refusal(answer_->error());
  answer_lasts_until_ = stream_.client().runtime().now() + (refused ? pause_after_refusal : answer_life);
}

Task<bool> StreamIdentity::confirm() {
  if (!created_) co_return true;
  co_await answered_.until([this] { return !asking_; });
  throw_if_replaced();
  if (stream_.client().runtime().now() >= answer_lasts_until_) co_await ask();
  throw_if_replaced();
  if (*answer_) co_return true;
  if (is_refusal(answer_->error())) co_return false;
  throw answer_->error();
}

}  // namespace tailrace::fleet
