#include "fleet/store/orders.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "tailrace/error.hpp"

namespace tailrace::fleet {
namespace {

constexpr const char* resetting_attribute = "tailraceResetting";
constexpr const char* reset_attribute = "tailraceResetAt";

std::optional<Position> read_stored_position(std::string_view text) try {
  return text.empty() ? std::nullopt : std::optional(parse_position(text));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::optional<FailingRecord> read_failing_record(const Item& lease) {
  const bool is_the_cause = lease.contains(failing_attribute);
  return read_stored_position(dynamodb::find_text(lease, is_the_cause ? failing_attribute : failing_by_attribute))
      .transform([=](const Position& position) { return FailingRecord{position, is_the_cause}; });
}

std::string describe(const FailingRecord& record) {
  const std::string position = format_position(record.position);
  if (record.is_the_cause) return fmt::format("held up by record {}, which its handler fails at", position);
  return fmt::format("held up by one of the records from its checkpoint through {}, after which its handler fails",
                     position);
}

Orders read_orders(const Item& lease) {
  Orders orders{.id = dynamodb::find_text(lease, order_id_attribute),
                .paused_at = dynamodb::find_number<int64_t>(lease, paused_attribute).transform(from_epoch_millis),
                .resetting = lease.contains(resetting_attribute),
                .reset_at = dynamodb::find_number<int64_t>(lease, reset_attribute).transform(from_epoch_millis)};
  const std::string skips = dynamodb::find_text(lease, skips_attribute);
  for (const std::string_view range : split(skips, ' ')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::optional<Position> first = read_stored_position(ends.front());
    const std::optional<Position> last = read_stored_position(ends.back());
    if (ends.size() == 2 && first && last) orders.skips.push_back({*first, *last});
  }
  return orders;
}

std::vector<std::pair<std::string, std::optional<AttributeValue>>> attributes_of(const Orders& orders) {
  const auto value_if = [](bool is_present, AttributeValue value) {
    return is_present ? std::optional(std::move(value)) : std::nullopt;
  };
  const auto time = [&](std::optional<WallTime> at) {
    return value_if(at.has_value(), epoch_millis(at.value_or(WallTime{})));
  };
  std::string skips;
  for (const PositionRange& range : orders.skips)
    skips +=
        fmt::format("{}{}-{}", skips.empty() ? "" : " ", format_position(range.first), format_position(range.last));
  return {{order_id_attribute, value_if(!orders.id.empty(), orders.id)},
          {paused_attribute, time(orders.paused_at)},
          {skips_attribute, value_if(!skips.empty(), skips)},
          {resetting_attribute, value_if(orders.resetting, true)},
          {reset_attribute, time(orders.reset_at)}};
}

}  // namespace tailrace::fleet
