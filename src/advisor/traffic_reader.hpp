#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "advisor/csv.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// Reads a file of JSON lines or CSV, working out which it is, the separator, and where the header stands.
class TrafficReader {
 public:
  /// Counts the names in a would-be header that the caller is looking for.
  using Recogniser = std::function<size_t(const Row& header)>;

  /// Reads as far as the header or the first object. `needed` says what a header must name.
  TrafficReader(std::istream& input, const Recogniser& recognise, std::string_view needed);

  /// Null at the end. After an error it goes on with the next line.
  const Row* next();
  /// Where the latest row began.
  uint64_t line() const { return line_; }

 private:
  bool adopt_header(std::string_view line, const Recogniser& recognise);
  bool read_csv(std::string_view line);

  LineReader lines_;
  uint64_t line_ = 0;
  std::optional<std::string_view> unread_;
  JsonRowParser json_;
  std::optional<CsvSplitter> csv_;
  std::vector<std::string> header_;
  Row row_;
};

}  // namespace tailrace::keys
