#include "advisor/report/figures.hpp"

#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "base/time.hpp"
#include "tailrace/text.hpp"

namespace tailrace::keys {

std::string figure(double number) {
  if (number < 100 && number != std::floor(number)) return fmt::format("{:.{}f}", number, number < 0.1 ? 3 : 1);
  std::string digits = fmt::format("{:.0f}", number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string whole_figure(uint64_t number) { return figure(static_cast<double>(number)); }

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", whole_figure(number), noun, number == 1 ? "" : "s");
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  constexpr std::array units = {"KB", "MB", "GB", "TB"};
  size_t unit = 0;
  double size = static_cast<double>(bytes) / 1024;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", figure(size), units.at(unit));
}

std::string percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  const bool near_a_boundary = share < 0.1 || std::abs(share - 1) < 0.01;
  return near_a_boundary && share != 0 ? fmt::format("{:.1f}%", 100 * share) : figure(std::round(100 * share)) + "%";
}

std::string time_text(Time time) { return format_time(std::chrono::floor<std::chrono::milliseconds>(time)); }

std::string key_label(const std::vector<std::string>& key) {
  std::string label = fmt::to_string(fmt::join(key, ", "));
  size_t cut = 60;
  if (label.size() <= cut) return label;
  while (cut > 0 && (label[cut] & 0xc0) == 0x80) --cut;
  return label.substr(0, cut) + "...";
}

std::string percent_of(uint64_t part, uint64_t whole) {
  return percent(whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole));
}

std::string money(double amount) {
  return amount < 100 ? fmt::format("${:.2f}", amount) : "$" + figure(std::round(amount));
}

}  // namespace tailrace::keys
