#pragma once

#include <functional>

#include "base/line_reader.hpp"
#include "source/lines/record_line.hpp"
#include "tailrace/producer_lines.hpp"

namespace tailrace::producer {

/// Reads the records of a LineInput, from its `first_line` on.
class LineRecords {
 public:
  /// `await_input` is called before each read of the descriptor, and may throw to end the reading.
  LineRecords(const LineInput& input, std::function<void()> await_input)
      : input_(input), await_input_(std::move(await_input)) {}

  /// Nothing at the end. What it throws names the line.
  std::optional<source::RecordLine> next();
  /// Of the line that is being read or was last returned.
  uint64_t line_number() const { return lines_.number(); }

 private:
  bool is_json() const { return input_.format == LineInput::Format::json; }
  size_t max_line_bytes() const;
  void read_more(std::string& line);
  source::RecordLine read_record(std::string_view line) const;
  std::string key_of(std::string_view data) const;
  Error bad_line(std::string_view problem, Errc code = Errc::invalid_argument) const;
  Error too_long() const;

  const LineInput& input_;
  std::function<void()> await_input_;
  LineReader lines_{LineReader::LoneCr::is_data, [this](std::string& line) { read_more(line); }};
};

}  // namespace tailrace::producer
