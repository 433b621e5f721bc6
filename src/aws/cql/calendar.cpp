#include <algorithm>

#include "aws/cql/value.hpp"

namespace tailrace::cql {
namespace {

namespace chrono = std::chrono;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool at_digit() const { return !done() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  /// Negative if there are too few digits.
  int number(int fewest, int most) {
    int value = 0;
    int count = 0;
    for (; count < most && at_digit(); ++count, rest_.remove_prefix(1)) value = (value * 10) + (rest_.front() - '0');
    return count >= fewest ? value : -1;
  }

 private:
  std::string_view rest_;
};

std::optional<chrono::sys_days> read_date(Scanner& in, bool day_first) {
  const int first = day_first ? in.number(1, 2) : in.number(4, 4);
  const auto separator = [&] { return in.accept(".") || (!day_first && (in.accept("-") || in.accept("/"))); };
  if (!separator()) return std::nullopt;
  const int month = in.number(1, 2);
  if (!separator()) return std::nullopt;
  const int last = day_first ? in.number(4, 4) : in.number(1, 2);
  if (std::min({first, month, last}) < 0) return std::nullopt;
  const chrono::year_month_day date = chrono::year(day_first ? last : first) / month / (day_first ? first : last);
  return date.ok() ? std::optional(chrono::sys_days(date)) : std::nullopt;
}

std::optional<chrono::microseconds> read_clock(Scanner& in) {
  int hour = in.number(1, 2);
  const int minute = in.accept(":") ? in.number(2, 2) : -1;
  const int second = in.accept(":") ? in.number(2, 2) : 0;
  if (std::min({hour, minute, second}) < 0 || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  int micros = 0;
  if (in.accept(".") || in.accept(",")) {
    for (int place = 0; place < 6; ++place) micros = (micros * 10) + in.number(0, 1);
    while (in.at_digit()) in.number(1, 1);
  }
  in.accept(" ");
  if (const bool afternoon = in.accept("PM"); afternoon || in.accept("AM")) {
    hour = (hour % 12) + (afternoon ? 12 : 0);
    in.accept(" ");
  }
  return chrono::hours(hour) + chrono::minutes(minute) + chrono::seconds(second) + chrono::microseconds(micros);
}

std::optional<chrono::minutes> read_offset(Scanner& in) {
  if (in.accept("Z") || in.accept("z")) return chrono::minutes(0);
  if (!in.accept("UTC")) in.accept("GMT");
  const bool west = in.accept("-");
  if (!west && !in.accept("+")) return chrono::minutes(0);
  const int hours = in.number(2, 2);
  const int minutes = in.accept(":") || in.at_digit() ? in.number(2, 2) : 0;
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return std::nullopt;
  return chrono::minutes((west ? -1 : 1) * ((hours * 60) + minutes));
}

}  // namespace

std::optional<Timestamp> parse_calendar_time(std::string_view text) {
  if (text.size() < std::string_view("1.1.2026").size()) return std::nullopt;
  Scanner in(text);
  const auto date = read_date(in, text[1] == '.' || text[2] == '.');
  if (!date || in.done()) return date;
  if (!in.accept("T") && !in.accept(" ") && !in.accept("t")) return std::nullopt;
  const auto clock = read_clock(in);
  const auto offset = read_offset(in);
  if (!clock || !offset || !in.done()) return std::nullopt;
  return *date + *clock - *offset;
}

}  // namespace tailrace::cql
