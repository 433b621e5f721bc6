#include "advisor/input/csv.hpp"

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t max_cells = 1 << 16;

}  // namespace

std::string_view CsvSplitter::skip_blanks(std::string_view text) const {
  while (!text.empty() && text.front() != separator_ && (text.front() == ' ' || text.front() == '\t')) {
    text.remove_prefix(1);
  }
  return text;
}

void CsvSplitter::read_quoted(std::string_view& line, LineReader* more) {
  line.remove_prefix(1);
  while (true) {
    const size_t quote = line.find('"');
    text_ += line.substr(0, quote);
    if (quote == npos) {
      if (more != nullptr) text_ += more->ending();
      const auto following = more != nullptr && text_.size() <= max_row_bytes ? more->next() : std::nullopt;
      if (!following) throw Error(Errc::invalid_argument, "a quoted cell is never closed");
      line = without_byte_order_mark(*following);
      continue;
    }
    line.remove_prefix(quote + 1);
    if (!line.starts_with('"')) break;
    text_ += '"';
    line.remove_prefix(1);
  }
  line = skip_blanks(line);
  if (!line.empty() && line.front() != separator_) {
    throw Error(Errc::invalid_argument, "text follows a cell's closing quote",
                "double each quote inside a quoted cell");
  }
}

const std::vector<std::string_view>& CsvSplitter::split(std::string_view line, LineReader* more) {
  text_.clear();
  ends_.clear();
  while (true) {
    line = skip_blanks(line);
    if (line.starts_with('"')) {
      read_quoted(line, more);
    } else {
      const std::string_view cell = line.substr(0, line.find(separator_));
      text_ += cell.ends_with(' ') || cell.ends_with('\t') ? trim(cell) : cell;
      line.remove_prefix(cell.size());
    }
    ends_.push_back(text_.size());
    if (line.empty()) break;
    if (ends_.size() == max_cells) throw Error(Errc::limit_exceeded, "the row has more than 65,536 cells");
    line.remove_prefix(1);
  }
  cells_.clear();
  size_t start = 0;
  for (const size_t end : ends_) {
    cells_.push_back(std::string_view(text_).substr(start, end - start));
    start = end;
  }
  return cells_;
}

}  // namespace tailrace::keys
