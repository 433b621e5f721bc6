// What an operator tells a live fleet: to pause a shard, to skip some of its records, or to let go of it for a reset.
//
// Orders are attributes of the lease, so they stay through moves and restarts. Writing one leaves the counter and the
// owners alone, and the holder finds it in the reply to its next renewal. Java leaves them in place, and ignores them.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "tailrace/item.hpp"
#include "tailrace/position.hpp"

namespace tailrace::fleet {

/// The tenures of a worker that follows orders begin with this. Those of release 0.1.0 do not.
inline constexpr std::string_view obedient_tenure_prefix = "v2-";

/// With both ends.
struct PositionRange {
  Position first;
  Position last;

  bool contains(const Position& position) const { return first <= position && position <= last; }
  bool operator==(const PositionRange&) const = default;
};

/// What a shard is held up by.
struct FailingRecord {
  Position position;
  /// Otherwise the handler fails once it has come this far, and the cause is any record since the checkpoint.
  bool is_the_cause = true;

  bool operator==(const FailingRecord&) const = default;
};

struct Orders {
  /// New with each write, which is conditional on the one before. So an order that lands late changes nothing.
  std::string id{};
  std::optional<WallTime> paused_at{};
  /// Records that the operator has saved, and that are not to be delivered.
  std::vector<PositionRange> skips{};
  /// A reset is under way, or was interrupted. The holder lets go, and nobody is given the lease or takes it up.
  bool resetting = false;
  /// When the latest live reset began. It stays, so that a leader which missed the reset still learns of it.
  std::optional<WallTime> reset_at{};

  bool skip(const Position& record) const {
    return std::ranges::any_of(skips, [&](const PositionRange& range) { return range.contains(record); });
  }
  bool operator==(const Orders&) const = default;
};

inline constexpr const char* order_id_attribute = "tailraceOrder";
inline constexpr const char* paused_attribute = "tailracePausedAt";
inline constexpr const char* skips_attribute = "tailraceSkips";
inline constexpr const char* failing_attribute = "tailraceFailingAt";
inline constexpr const char* failing_by_attribute = "tailraceFailingBy";
inline constexpr const char* log_events_attribute = "tailraceLogEvents";

Orders read_orders(const Item& lease);

/// Each attribute of the orders, with no value if it is to be absent.
std::vector<std::pair<std::string, std::optional<AttributeValue>>> attributes_of(const Orders& orders);

std::optional<FailingRecord> read_failing_record(const Item& lease);

/// A clause for people, such as "held up by record 4959…8898/0, which its handler fails at".
std::string describe(const FailingRecord& record);

}  // namespace tailrace::fleet
