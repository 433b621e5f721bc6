#include "advisor/report/time_axis.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "advisor/report/figures.hpp"
#include "base/time.hpp"

namespace tailrace::keys {
namespace {

using Micros = std::chrono::microseconds;

constexpr int64_t max_ticks = 8;

Micros tick_step(Micros span) {
  constexpr auto steps =
      std::to_array<Micros>({1ms,  2ms,  5ms,  10ms,  20ms,  50ms,  100ms, 200ms, 500ms, 1s, 2s,  5s,  10s, 15s, 30s,
                             1min, 2min, 5min, 10min, 15min, 30min, 1h,    2h,    3h,    6h, 12h, 24h, 48h, 168h});
  const auto* fitting = std::ranges::find_if(steps, [&](Micros step) { return span / step < max_ticks; });
  return fitting != steps.end() ? *fitting : ((span / max_ticks / steps.back()) + 1) * steps.back();
}

/// The date, and the time of day to the second.
std::pair<std::string, std::string> date_and_clock(Time time) {
  const std::string text = time_text(time);
  const size_t separator = text.find('T');
  return {text.substr(0, separator), text.substr(separator + 1, 8)};
}

std::string tick_label(Time time, Micros step, Micros span) {
  const std::string text = time_text(time);
  const std::string clock = text.substr(text.find('T') + 1);
  if (span >= std::chrono::days(365)) return text.substr(0, text.rfind('-'));
  if (step >= 1min && clock.starts_with("00:00") && span >= 12h) {
    const std::chrono::year_month_day day(std::chrono::floor<std::chrono::days>(time));
    constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
    return fmt::format("{} {}", unsigned{day.day()}, months.substr(size_t{3} * (unsigned{day.month()} - 1), 3));
  }
  if (step < 1s) return clock.substr(6, 6) + " s";
  return clock.substr(0, step < 1min ? 8 : 5);
}

}  // namespace

TimeAxis time_axis(Time start, Time end) {
  const Micros span = end - start;
  const Micros step = span == 0us ? 1s : tick_step(span);
  TimeAxis axis;
  // The remainder of a time before 1970 is negative.
  const Micros past_a_step = ((start.time_since_epoch() % step) + step) % step;
  for (Time time = start + ((step - past_a_step) % step); time <= end; time += step) {
    const double position = span == 0us ? 0 : std::chrono::duration<double>(time - start) / span;
    axis.ticks.push_back({position, tick_label(time, step, span)});
  }
  const auto [first_date, first_clock] = date_and_clock(start);
  const auto [last_date, last_clock] = date_and_clock(end);
  axis.caption = first_date + " " + first_clock;
  if (last_date != first_date) {
    axis.caption += " to " + last_date + " " + last_clock;
  } else if (last_clock != first_clock) {
    axis.caption += " to " + last_clock;
  }
  axis.caption += " UTC";
  return axis;
}

}  // namespace tailrace::keys
