#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "advisor/input/csv.hpp"
#include "advisor/input/json_documents.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// What makes a line of CSV the header.
struct HeaderTest {
  /// How well these names would do, or 0 if they would not.
  std::function<size_t(const Row& header)> score;
  /// What they must name, in words.
  std::string required;
};

/// Reads a file of JSON or CSV, working out which it is, the separator, and where the header stands.
class TrafficReader {
 public:
  /// Reads as far as the first JSON object, or the header. JsonDocumentSplitter says what `opens_lists` does.
  TrafficReader(std::streambuf& input, const HeaderTest& header, bool opens_lists);

  /// Null at the end. After an error it goes on with the next line, unless `is_broken`.
  const Row* next();
  /// Whether the input failed in a way that leaves no next line to go on with.
  bool is_broken() const { return is_broken_; }
  /// The line where the latest row began, or its number among objects that are not one a line.
  uint64_t line() const { return line_; }
  std::string_view unit() const { return has_documents_ ? "object" : "line"; }
  /// The JSON of the latest row. Empty for CSV.
  std::string_view text() const { return text_; }

 private:
  void read_more(std::string& unfinished_line);
  std::optional<std::string_view> next_line();
  /// Sets `csv_` and `header_` if the line is a header, under the separator that scores best.
  void try_as_header(std::string_view line, const HeaderTest& header);
  const Row& csv_row(const std::vector<std::string_view>& cells);

  std::streambuf& input_;
  std::string block_;
  bool has_begun_ = false;
  bool is_broken_ = false;
  bool has_documents_ = false;
  JsonDocumentSplitter documents_;
  LineReader lines_;
  uint64_t line_ = 0;
  std::optional<std::string_view> first_object_;  ///< The line at which the constructor stopped, until it is parsed.
  std::string_view text_;
  JsonRowParser json_;
  std::optional<CsvSplitter> csv_;
  std::vector<std::string> header_;
  Row row_;
};

}  // namespace tailrace::keys
