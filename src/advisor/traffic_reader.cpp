#include "advisor/traffic_reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr int max_title_lines = 50;

void refuse_other_formats(std::string_view first_line) {
  const auto refuse = [](const char* what, const char* remedy) {
    throw Error(Errc::invalid_argument, fmt::format("the traffic is {}", what), remedy);
  };
  if (first_line.starts_with("\x1f\x8b")) refuse("compressed with gzip", "pipe it through `gzip -dc`");
  if (first_line.starts_with("PK\x03\x04")) refuse("a workbook or a zip file", "export it as CSV");
  if (first_line.starts_with("\xff\xfe") || first_line.starts_with("\xfe\xff") || first_line.contains('\0')) {
    refuse("UTF-16 or binary", "save it as UTF-8");
  }
  if (first_line == "[" || first_line.starts_with("[{")) refuse("one JSON array", "pipe it through `jq -c '.[]'`");
}

}  // namespace

TrafficReader::TrafficReader(std::istream& input, const Recogniser& recognise, std::string_view needed)
    : lines_(input) {
  std::string first;
  for (int seen = 0; seen < max_title_lines;) {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) break;
    const std::string_view text = trim(*line);
    if (text.empty()) continue;
    if (seen++ == 0) {
      refuse_other_formats(text);
      first = fmt::format("line {} is '{:.120}'", lines_.number(), is_utf8(text) ? printable(text) : "not UTF-8");
    }
    if (text.starts_with('{')) unread_ = line;
    if (unread_ || adopt_header(*line, recognise)) return;
  }
  if (first.empty()) return;
  throw Error(Errc::invalid_argument, fmt::format("the traffic has no header that names {}; {}", needed, first),
              "add a header, or name its fields with --field COLUMN=FIELD and --time-field");
}

bool TrafficReader::adopt_header(std::string_view line, const Recogniser& recognise) {
  size_t best = 1;  // A title may well mention one of the names.
  for (const char separator : {',', ';', '\t', '|'}) {
    CsvSplitter splitter(separator);
    Row header;
    try {
      for (const std::string_view cell : splitter.split(line, nullptr)) header.fields.push_back({.name = cell});
    } catch (const Error&) {
      continue;  // The quotes make no sense with this separator.
    }
    if (const size_t known = recognise(header); known > best) {
      best = known;
      csv_.emplace(separator);
      header_.clear();
      for (const Field& field : header.fields) header_.emplace_back(field.name);
    }
  }
  if (csv_ && !is_utf8(line))
    throw Error(Errc::invalid_argument, "the traffic's header is not UTF-8", "save it as UTF-8");
  return csv_.has_value();
}

bool TrafficReader::read_csv(std::string_view line) {
  const std::vector<std::string_view>& cells = csv_->split(line, &lines_);
  const bool blank = std::ranges::all_of(cells, &std::string_view::empty);
  // Files that were joined repeat their header.
  if (blank || std::ranges::equal(cells, header_)) return false;
  row_.fields.assign(header_.size(), {});
  row_.bytes = cells.size() - 1;
  for (size_t i = 0; i < header_.size(); ++i) row_.fields[i].name = header_[i];
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (i >= header_.size()) {
      throw Error(Errc::invalid_argument,
                  fmt::format("there are {} cells under {} headings", cells.size(), header_.size()),
                  "quote each cell that contains the separator");
    }
    row_.fields[i].text = cells[i];
    row_.fields[i].form = Field::Form::cell;
    row_.bytes += cells[i].size();
  }
  // The cells lie end to end, so one check covers them all.
  if (!is_utf8({cells.front().begin(), cells.back().end()})) {
    throw Error(Errc::invalid_argument, "the text is not UTF-8", "save the file as UTF-8");
  }
  return true;
}

const Row* TrafficReader::next() {
  while (true) {
    line_ = lines_.number() + (unread_ ? 0 : 1);
    const std::optional<std::string_view> line = unread_ ? std::exchange(unread_, std::nullopt) : lines_.next();
    if (!line) return nullptr;
    if (csv_) {
      if (read_csv(*line)) return &row_;
    } else if (const std::string_view text = trim(*line); !text.empty()) {
      json_.parse(text, row_);
      return &row_;
    }
  }
}

}  // namespace tailrace::keys
