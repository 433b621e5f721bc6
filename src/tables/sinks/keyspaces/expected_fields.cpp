#include "tables/sinks/keyspaces/expected_fields.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace tailrace::sinks {
namespace {

constexpr uint64_t records_to_find_a_field = 10'000;
/// One shard's backlog could use up the records before another shard has had its turn.
constexpr Duration least_time_to_find_a_field = 10s;
/// A checkpoint must not be held for so long that its records leave the stream.
constexpr Duration most_time_to_find_a_field = 5min;

}  // namespace

void ExpectedFields::expect(std::multimap<std::string, std::string> sources) {
  const std::scoped_lock lock(mutex_);
  sources_ = std::move(sources);
}

std::optional<Error> ExpectedFields::missing() const {
  const std::scoped_lock lock(mutex_);
  if (records_ == 0) return std::nullopt;
  std::vector<std::string> only_nested;
  std::vector<std::string> flags;
  for (const auto& [column, source] : sources_) {
    const keys::SeenFields::Seen seen = seen_fields_->of(source.empty() ? column : source);
    if (!source.empty() && !seen.present) {
      return Error(Errc::invalid_argument,
                   fmt::format("no record has had '{}', which is named for the column '{}'", source, column),
                   fmt::format("correct it, or if it is that rare, name it as '{}?'", source));
    }
    if (!source.empty() || seen.with_value || seen.namesake.empty()) continue;
    only_nested.push_back(column);
    flags.push_back(fmt::format("--column {}={:.100}", column, printable(seen.namesake)));
  }
  if (only_nested.empty()) return std::nullopt;
  return Error(Errc::invalid_argument,
               fmt::format("no record has had '{}', except inside an object", fmt::join(only_nested, "', '")),
               fmt::format("if that is meant, give {0}; if not, give --column '{1}={1}?'", fmt::join(flags, " "),
                           only_nested.front()));
}

void ExpectedFields::throw_if_overdue(Instant now) {
  const std::optional<Error> error = missing();
  if (!error) return;
  const std::scoped_lock lock(mutex_);
  if (!missing_since_) missing_since_ = now;
  const Duration allowed = records_ >= records_to_find_a_field ? least_time_to_find_a_field : most_time_to_find_a_field;
  if (now - *missing_since_ >= allowed) throw Error(*error);
}

}  // namespace tailrace::sinks
