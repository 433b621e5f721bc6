#include "source/kinesis/stream_identity.hpp"

#include <fmt/format.h>

namespace tailrace::kinesis {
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
  if (!created_ || !answer_ || *answer_ == *created_) return;
  throw Error(Errc::conflict,
              fmt::format("stream '{}' was deleted, and made again at {}", stream_.name(), format_time(*answer_)),
              "no checkpoint fits the new stream, so read it as a new application");
}

Task<StreamIdentity::Answer> StreamIdentity::confirm() {
  if (!created_) co_return Answer::same_stream;
  const Semaphore::Permit permit = co_await asking_.acquire();
  throw_if_replaced();
  const Runtime& runtime = stream_.client().runtime();
  const auto was_refused = [this] { return !answer_ && is_refusal(answer_.error()); };
  if (runtime.now() >= answer_lasts_until_) {
    answer_ = (co_await attempt(stream_.describe())).transform([](const auto& summary) { return summary.created; });
    answer_lasts_until_ = runtime.now() + (was_refused() ? pause_after_refusal : answer_life);
  }
  throw_if_replaced();
  if (was_refused()) co_return Answer::refused;
  if (!answer_) throw answer_.error();
  co_return Answer::same_stream;
}

}  // namespace tailrace::kinesis
