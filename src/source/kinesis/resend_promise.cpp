#include "source/kinesis/resend_promise.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace tailrace::kinesis {
namespace {

constexpr size_t fingerprint_digits = 16;
/// Between packing and arrival, in either direction, since the two clocks differ.
constexpr int64_t promise_life_seconds = 120;

}  // namespace

std::string stream_fingerprint(std::string_view arn, WallTime created) {
  return sha256(fmt::format("{} {}", arn, epoch_millis(created))).substr(0, fingerprint_digits);
}

std::string make_resend_promise(std::string_view fingerprint, WallTime sent) {
  return fingerprint.empty() ? "" : fmt::format("{}:{}", fingerprint, epoch_millis(sent) / 1000);
}

bool resend_promise_holds(std::string_view promise, std::string_view fingerprint, WallTime arrived) {
  const std::vector<std::string_view> parts = split(promise, ':');
  if (fingerprint.empty() || parts.size() != 2 || parts[0] != fingerprint) return false;
  const std::optional<int64_t> sent = parse_number<int64_t>(parts[1]);
  const int64_t arrival = epoch_millis(arrived) / 1000;
  return sent && arrival - promise_life_seconds <= *sent && *sent <= arrival + promise_life_seconds;
}

}  // namespace tailrace::kinesis
