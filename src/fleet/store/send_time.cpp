#include "fleet/store/send_time.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "base/text.hpp"

namespace tailrace::fleet {
namespace {

/// Over 30 years of running. Any two times up to this have a difference that fits a `Duration`.
constexpr int64_t latest_send_millis = 1'000'000'000'000;

}  // namespace

std::string format_send_time(const SendTime& time, std::string_view write) {
  return fmt::format("{} {} {}", write, time.clock, time.millis);
}

std::optional<SendTime> read_send_time(const Item& item, std::string_view write) {
  const std::string text = dynamodb::find_text(item, send_time_attribute);
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() != 3 || words[0] != write) return std::nullopt;
  const std::optional<int64_t> millis = parse_number<int64_t>(words[2]);
  if (!millis || *millis < 0 || *millis > latest_send_millis) return std::nullopt;
  return SendTime{std::string(words[1]), *millis};
}

}  // namespace tailrace::fleet
