#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "advisor/csv.hpp"
#include "advisor/request_fields.hpp"

namespace tailrace::keys {

/// Reads a file of JSON lines or CSV, working out which it is, the separator, and where the header stands.
class TrafficReader {
 public:
  /// Reads as far as the first JSON object, or the first line that has the headings which `fields` requires.
  TrafficReader(std::istream& input, const RequestFields& fields);

  /// Null at the end. After an error it goes on with the next line.
  const Row* next();
  /// Where the latest row began.
  uint64_t line() const { return line_; }

 private:
  std::optional<std::string_view> next_line();
  /// Sets `csv_` and `header_` if the line is a header, under the separator that yields most known headings.
  void try_as_header(std::string_view line, const RequestFields& fields);
  const Row& csv_row(const std::vector<std::string_view>& cells);

  LineReader lines_;
  uint64_t line_ = 0;
  std::optional<std::string_view> first_object_;  ///< The line at which the constructor stopped, until it is parsed.
  JsonRowParser json_;
  std::optional<CsvSplitter> csv_;
  std::vector<std::string> header_;
  Row row_;
};

}  // namespace tailrace::keys
