#include "fleet/kcl2/rules.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

namespace tailrace::fleet {
namespace {

/// The generator that the documentation of `java.util.Random` specifies.
class JavaRandom {
 public:
  explicit JavaRandom(uint64_t seed) : state_(seed ^ multiplier) {}

  uint64_t below(uint64_t bound) {
    for (;;) {
      state_ = (state_ * multiplier + 11) % (uint64_t{1} << 48);
      const uint64_t bits = state_ >> 17;
      if (std::has_single_bit(bound)) return bound * bits >> 31;
      if (bits - (bits % bound) + bound - 1 < uint64_t{1} << 31) return bits % bound;
    }
  }

 private:
  static constexpr uint64_t multiplier = 0x5DEECE66D;
  uint64_t state_;
};

/// Java compares UTF-16, in which U+E000 to U+FFFF come after the four-byte characters of UTF-8.
int utf16_rank(char byte) {
  const int value = static_cast<unsigned char>(byte);
  return value == 0xEE || value == 0xEF ? value + 0x100 : value;
}

}  // namespace

std::vector<Move> plan_takes(std::span<const TakeView> leases, const std::string& me, bool may_steal,
                             const Settings& settings) {
  std::map<std::string, std::vector<std::string>> held{{me, {}}};
  std::vector<const TakeView*> available;
  for (const TakeView& lease : leases) {
    if (lease.is_available(settings)) {
      available.push_back(&lease);
    } else {
      held[lease.owner].push_back(lease.key);
    }
  }
  const int64_t mine = std::ssize(held[me]);
  const int64_t target =
      std::min((std::ssize(leases) + std::ssize(held) - 1) / std::ssize(held), settings.max_leases_per_worker);

  std::vector<Move> takes;
  for (const TakeView* lease : available) {
    const int64_t limit = lease->is_very_old(settings) ? settings.max_leases_per_worker : target;
    const MoveReason why = lease->owner.empty() ? MoveReason::unowned : MoveReason::expired;
    if (mine + std::ssize(takes) < limit) takes.push_back({lease->key, lease->owner, me, why});
  }
  if (!available.empty() || !may_steal || mine >= target) return takes;

  const auto& [victim, fullest] =
      *std::ranges::max_element(held, {}, [](const auto& entry) { return entry.second.size(); });
  if (std::ssize(fullest) < target) return takes;
  const int64_t need = target - mine;
  const int64_t count = std::max<int64_t>(std::min(need, std::ssize(fullest) - target), need > 1 ? 1 : 0);
  for (const std::string& key : fullest | std::views::take(std::min(count, settings.max_leases_to_steal)))
    takes.push_back({key, victim, me, MoveReason::balance});
  return takes;
}

std::string shuffle_leader(std::vector<std::string> owners) {
  std::erase(owners, "");
  std::ranges::sort(owners, [](const std::string& left, const std::string& right) {
    return std::ranges::lexicographical_compare(left, right, {}, utf16_rank, utf16_rank);
  });
  owners.erase(std::ranges::unique(owners).begin(), owners.end());
  JavaRandom random(1947);
  for (size_t count = owners.size(); count > 1; --count) std::swap(owners[count - 1], owners[random.below(count)]);
  return owners.empty() ? "" : owners.front();
}

}  // namespace tailrace::fleet
