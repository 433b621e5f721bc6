#include "advisor/traffic_reader.hpp"

#include <algorithm>
#include <istream>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr int max_title_lines = 50;

void read_block(std::istream& input, std::string& unfinished_line) {
  constexpr size_t block = 256 << 10;
  const size_t kept = unfinished_line.size();
  if (kept > max_row_bytes) throw Error(Errc::limit_exceeded, "the line is longer than 16 MiB");
  unfinished_line.resize(kept + block);
  input.read(&unfinished_line[kept], block);
  if (input.bad()) throw Error(Errc::io, "the traffic could not be read");
  unfinished_line.resize(kept + static_cast<size_t>(input.gcount()));
}

void refuse_other_formats(std::string_view first_line) {
  if (first_line.starts_with("\x1f\x8b")) refuse("the traffic is compressed with gzip", "pipe it through `gzip -dc`");
  if (first_line.starts_with("PK\x03\x04")) refuse("the traffic is a workbook or a zip file", "export it as CSV");
  if (first_line.starts_with("\xff\xfe") || first_line.starts_with("\xfe\xff") || first_line.contains('\0')) {
    refuse("the traffic is UTF-16 or binary", "save it as UTF-8");
  }
  if (first_line == "[" || first_line.starts_with("[{"))
    refuse("the traffic is one JSON array", "pipe it through `jq -c '.[]'`");
}

}  // namespace

TrafficReader::TrafficReader(std::istream& input, const RequestFields& fields)
    : lines_(LineReader::LoneCr::ends_line, [&input](std::string& line) { read_block(input, line); }) {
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
    try_as_header(*line, fields);
    if (csv_) return;
  }
  if (first.empty()) return;
  refuse(fmt::format("the traffic has no header that names {}; {}", fields.required_headings(), first),
         "add a header, or name its fields with --field COLUMN=FIELD and --time-field");
}

// Files that were joined may have a byte-order mark at the start of any line.
std::optional<std::string_view> TrafficReader::next_line() { return lines_.next().transform(without_byte_order_mark); }

void TrafficReader::try_as_header(std::string_view line, const RequestFields& fields) {
  size_t best = 1;  // A title may well mention one of the names.
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvSplitter splitter(separator);
    Row header;
    try {
      for (const std::string_view cell : splitter.split(line, nullptr)) header.fields.push_back({.name = cell});
    } catch (const Error&) {
      continue;  // The quotes make no sense with this separator.
    }
    if (const size_t known = fields.count_known_headings(header); known > best) {
      best = known;
      csv_.emplace(separator);
      header_.clear();
      for (const Field& field : header.fields) header_.emplace_back(field.name);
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
    } else if (const std::string_view text = trim(*line); !text.empty()) {
      json_.parse(text, row_);
      return &row_;
    }
  }
}

}  // namespace tailrace::keys
