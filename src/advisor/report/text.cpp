#include "base/text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "advisor/report/grids.hpp"
#include "advisor/report/wording.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {
namespace {

constexpr size_t line_width = 100;

/// Lays out plain text. Whatever it is given is made printable, since keys are other people's text.
class Terminal {
 public:
  void heading(std::string_view text) {
    blank();
    const std::string shown = printable(text);
    out_ += shown + "\n" + std::string(std::min(line_width, count_characters(shown)), '-') + "\n";
  }

  void paragraph(std::string_view text, std::string_view bullet = {}) {
    const std::string shown = printable(text);
    std::string line(bullet);
    for (const std::string_view word : split(shown, ' ')) {
      if (line.size() > bullet.size() && line.size() + 1 + word.size() > line_width) {
        out_ += line + "\n";
        line.assign(bullet.size(), ' ');
      }
      if (line.size() > bullet.size()) line += ' ';
      line += word;
    }
    out_ += line + "\n";
  }

  void list(std::string_view title, const std::vector<std::string>& items) {
    if (!items.empty()) heading(title);
    for (const std::string& item : items) paragraph(item, "- ");
  }

  void code(std::string_view text) {
    blank();
    for (const std::string_view line : split(text, '\n')) out_ += (line.empty() ? "" : "    " + printable(line)) + "\n";
    blank();
  }

  void grid(Grid grid) {
    if (grid.rows.empty()) return;
    grid.rows.insert(grid.rows.begin(), grid.headings);
    std::vector<size_t> widths(grid.headings.size());
    for (Grid::Cells& row : grid.rows) {
      row.front() = printable(row.front());
      for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], count_characters(row[i]));
    }
    blank();
    for (const Grid::Cells& row : grid.rows) {
      out_ += fmt::format("{:<{}}", row.front(), widths.front());
      for (size_t i = 1; i < row.size(); ++i) out_ += fmt::format("  {:>{}}", row[i], widths[i]);
      out_ += '\n';
    }
    blank();
  }

  void blank() {
    if (!out_.ends_with("\n\n")) out_ += '\n';
  }

  std::string take() { return std::move(out_); }

 private:
  std::string out_;
};

void print(const Report& report, const Distribution& distribution, Terminal& terminal) {
  terminal.heading(title(report, distribution));
  if (distribution.contents) {
    terminal.paragraph(describe_contents(*distribution.contents));
    terminal.grid(contents_grid(*distribution.contents));
  }
  if (report.rates == Rates::none) return;
  terminal.paragraph(describe_spread(distribution));
  terminal.grid(partition_grid(report, distribution));
  terminal.paragraph(distribution.verdict);
  terminal.grid(candidate_grid(report, distribution));
  if (!distribution.candidates.empty() && distribution.candidates.front().helps) {
    const Candidate& best = distribution.candidates.front();
    terminal.paragraph(best.caveat, "1. ");
    if (!best.recommended) terminal.code(best.definition);
  }
  terminal.grid(capacity_grid(distribution));
  for (const std::string& sentence : describe_capacity(distribution)) terminal.paragraph(sentence);
}

void print(const Report& report, const Design& design, Terminal& terminal) {
  terminal.list("What to do", design.steps);
  for (const auto& [caption, code] : design_listings(report, design)) {
    terminal.blank();
    terminal.paragraph(caption);
    terminal.code(code);
  }
}

}  // namespace

std::string to_text(const Report& report) {
  Terminal terminal;
  terminal.paragraph(headline(report) + ".");
  terminal.blank();
  terminal.paragraph(report.verdict);
  terminal.blank();
  for (const std::string& warning : report.warnings) terminal.paragraph(warning, "! ");
  for (const std::string& spot : report.blind_spots) terminal.paragraph(spot, "! ");
  terminal.blank();
  terminal.paragraph(describe_traffic(report));
  terminal.grid(size_grid(report));
  terminal.grid(large_item_grid(report));
  for (const Violation& violation : report.violations) terminal.paragraph(describe_violation(violation), "! ");
  for (const Distribution* distribution : distributions(report)) print(report, *distribution, terminal);
  if (report.recommended) print(report, *report.recommended, terminal);
  if (report.cost) {
    terminal.heading("Cost a month");
    terminal.grid(cost_grid(report));
    terminal.paragraph(describe_prices(report));
  }
  terminal.list("The input", report.notes);
  terminal.list("Modelled rather than known", report.assumptions);
  return terminal.take();
}

}  // namespace tailrace::keys
