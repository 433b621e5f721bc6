#pragma once

#include <string>
#include <vector>

namespace tailrace::cli {

/// Text in columns. Whatever is put in a cell stays text: control characters are escaped.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> headings) { add(std::move(headings)); }

  void add(std::vector<std::string> cells);
  /// Narrows the widest columns until a line fits. A cell that is too long loses its middle.
  void fit(size_t width);

  /// The headings are line 0.
  size_t size() const { return rows_.size(); }
  std::string line(size_t row) const;
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<size_t> widths_;
};

/// The end of a sequence number, which is where they differ.
std::string abbreviated(const std::string& sequence_number);

}  // namespace tailrace::cli
