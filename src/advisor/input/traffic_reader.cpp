#include "advisor/input/traffic_reader.hpp"

#include <algorithm>
#include <istream>
#include <utility>

#include <fmt/format.h>

#include "advisor/request_fields.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr int max_title_lines = 50;
constexpr size_t input_block_bytes = 256 << 10;

void read_block(std::streambuf& input, std::string& block) {
  block.resize(input_block_bytes);
  block.resize(static_cast<size_t>(input.sgetn(block.data(), std::ssize(block))));
}

void refuse_other_formats(std::string_view first_line) {
  if (first_line.starts_with("$ion_")) refuse("the export is in Amazon Ion", "export the table as DYNAMODB_JSON");
  if (first_line.starts_with("PK\x03\x04")) refuse("the traffic is a workbook or a zip file", "export it as CSV");
  if (first_line.starts_with("\xff\xfe") || first_line.starts_with("\xfe\xff") || first_line.contains('\0')) {
    refuse("the traffic is UTF-16 or binary", "save it as UTF-8");
  }
}

}  // namespace

TrafficReader::TrafficReader(std::streambuf& input, const HeaderTest& header, bool opens_lists)
    : input_(input),
      documents_(opens_lists),
      lines_(LineReader::LoneCr::ends_line, [this](std::string& line) { read_more(line); }) {
  std::string first;
  for (int seen = 0; seen < max_title_lines;) {
    const std::optional<std::string_view> line = next_line();
    if (!line) break;
    const std::string_view text = trim(*line);
    if (text.empty()) continue;
    if (seen++ == 0) {
      refuse_other_formats(text);
      first = fmt::format("line {} is '{:.120}'", lines_.number(), is_utf8(text) ? printable(text) : "not UTF-8");
    }
    if (text.starts_with('{')) {
      first_object_ = line;
      return;
    }
    try_as_header(*line, header);
    if (csv_) return;
  }
  if (first.empty()) return;
  refuse(fmt::format("the traffic has no header that names {}; {}", header.required, first),
         "add a header, or name its fields with --field COLUMN=FIELD and --time-field. For the table's own rows, which "
         "need no time, give --format items");
}

void TrafficReader::read_more(std::string& unfinished_line) {
  is_broken_ = true;
  const size_t kept = unfinished_line.size();
  if (kept > max_row_bytes) throw Error(Errc::limit_exceeded, "the line is longer than 16 MiB");
  do {
    read_block(input_, block_);
    if (!std::exchange(has_begun_, true))
      has_documents_ = documents_.is_needed(block_, block_.size() < input_block_bytes);
    if (has_documents_) {
      documents_.split(block_, unfinished_line);
    } else {
      unfinished_line += block_;
    }
  } while (unfinished_line.size() == kept && !block_.empty());
  is_broken_ = false;
}

// Files that were joined may have a byte-order mark at the start of any line.
std::optional<std::string_view> TrafficReader::next_line() { return lines_.next().transform(without_byte_order_mark); }

void TrafficReader::try_as_header(std::string_view line, const HeaderTest& header) {
  size_t best = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvSplitter splitter(separator);
    Row names;
    try {
      for (const std::string_view cell : splitter.split(line, nullptr)) names.fields.push_back({.name = cell});
    } catch (const Error&) {
      continue;  // The quotes make no sense with this separator.
    }
    if (const size_t known = header.score(names); known > best) {
      best = known;
      csv_.emplace(separator);
      header_.clear();
      for (const Field& field : names.fields) header_.emplace_back(field.name);
    }
  }
  if (csv_ && !is_utf8(line)) refuse("the traffic's header is not UTF-8", "save it as UTF-8");
}

const Row& TrafficReader::csv_row(const std::vector<std::string_view>& cells) {
  row_.fields.assign(header_.size(), {});
  row_.bytes = cells.size() - 1;
  for (size_t i = 0; i < header_.size(); ++i) row_.fields[i].name = header_[i];
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (i >= header_.size()) {
      refuse(fmt::format("there are {} cells under {} headings", cells.size(), header_.size()),
             "quote each cell that contains the separator");
    }
    row_.fields[i].text = cells[i];
    row_.fields[i].form = Field::Form::cell;
    row_.bytes += cells[i].size();
  }
  // The cells lie end to end, so one check covers them all.
  if (!is_utf8({cells.front().begin(), cells.back().end()})) refuse("the text is not UTF-8", "save the file as UTF-8");
  return row_;
}

const Row* TrafficReader::next() {
  while (true) {
    line_ = lines_.number() + (first_object_ ? 0 : 1);
    const std::optional<std::string_view> line =
        first_object_ ? std::exchange(first_object_, std::nullopt) : next_line();
    if (!line) return nullptr;
    if (csv_) {
      const std::vector<std::string_view>& cells = csv_->split(*line, &lines_);
      // Blank rows are passed over, and so is the header where files that were joined repeat it.
      if (!std::ranges::all_of(cells, &std::string_view::empty) && !std::ranges::equal(cells, header_))
        return &csv_row(cells);
    } else if (text_ = trim(*line); !text_.empty()) {
      json_.parse(text_, row_);
      return &row_;
    }
  }
}

}  // namespace tailrace::keys
