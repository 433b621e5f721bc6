#include "cli/text_table.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <ftxui/screen/string.hpp>

#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t column_gap = 2;
constexpr size_t least_column_width = 5;

size_t width_of(const std::string& text) { return static_cast<size_t>(ftxui::string_width(text)); }

std::string shortened(const std::string& text, size_t width) {
  if (width_of(text) <= width) return text;
  // There is one for each cell of the terminal, so a wide character is followed by an empty one.
  const std::vector<std::string> glyphs = ftxui::Utf8ToGlyphs(text);
  auto head_end = glyphs.begin() + static_cast<ptrdiff_t>((width - 1) / 2);
  if (head_end->empty()) --head_end;
  const auto tail = glyphs.end() - static_cast<ptrdiff_t>(width / 2);
  return std::accumulate(tail, glyphs.end(), std::accumulate(glyphs.begin(), head_end, std::string()) + "…");
}

}  // namespace

void TextTable::add(std::vector<std::string> cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = printable(cells[column]);
    widths_[column] = std::max(widths_[column], width_of(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

void TextTable::fit(size_t width) {
  for (size_t total = std::accumulate(widths_.begin(), widths_.end(), column_gap * (widths_.size() - 1)); total > width;
       --total) {
    size_t& widest = *std::ranges::max_element(widths_.rbegin(), widths_.rend());
    if (widest <= least_column_width) return;
    --widest;
  }
}

std::string TextTable::line(size_t row) const {
  std::string text;
  for (size_t column = 0; column < rows_[row].size(); ++column) {
    const std::string cell = shortened(rows_[row][column], widths_[column]);
    text.append(cell).append(widths_[column] + column_gap - width_of(cell), ' ');
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

void TextTable::print() const {
  for (size_t row = 0; row < size(); ++row) fmt::println("{}", line(row));
}

std::string abbreviated(const std::string& sequence_number) {
  return sequence_number.size() <= 19 ? sequence_number : "..." + sequence_number.substr(sequence_number.size() - 16);
}

}  // namespace tailrace::cli
