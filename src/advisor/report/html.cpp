#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "advisor/report/grids.hpp"
#include "advisor/report/time_axis.hpp"
#include "advisor/report/wording.hpp"
#include "base/text.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: light-dark(#1c2430, #e4e8ee); --soft: light-dark(#566173, #a0abba);
  --line: light-dark(#dde2e9, #323b49); --panel: light-dark(#f4f6f9, #1b222d); --good: light-dark(#16794c, #56c796);
  --bad: light-dark(#b3261e, #ff8a80) }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: light-dark(#fff, #12171f);
  max-width: 74rem; margin: 0 auto; padding: 1.5rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25; margin: .5rem 0 }
h2 { font-size: 1.2rem; margin: 2rem 0 .3rem; padding-top: 1rem; border-top: 1px solid var(--line) }
h3 { font-size: 1rem; margin: 1.5rem 0 .5rem }
h4 { margin: 0 }
p { margin: .4rem 0 }
.soft, thead, dt, .axis, .legend { color: var(--soft) }
.bad { color: var(--bad) } .good { color: var(--good) }
.verdict { background: var(--panel); border-left: 4px solid var(--soft); padding: .6rem .9rem; margin: .8rem 0 }
.scroll { overflow-x: auto; margin: .6rem 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid var(--line); font-weight: normal }
th:first-child { text-align: left; padding-left: 0 }
.map { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 2px .7rem; font-size: .85rem }
.map > span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.cells { display: flex; min-height: 1rem } .cells i { flex: 1 }
.axis { position: relative; height: 1.6rem; font-size: .75rem; font-variant-numeric: tabular-nums }
.axis i { position: absolute; height: .35rem; border-left: 1px solid var(--soft) }
.axis time { position: absolute; top: .35rem; white-space: nowrap; transform: translateX(-50%) }

.map > .caption { grid-column: -2; text-align: center; color: var(--soft) }
.map > .axis { grid-column: -2 }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1rem; font-size: .85rem; margin: .4rem 0 1rem }
.legend i { display: inline-block; width: .8rem; height: .8rem; margin-right: .3rem; vertical-align: -1px }
.h0 { background: var(--panel) } .h1 { background: light-dark(#d5e4f2, #22364d) }
.h2 { background: light-dark(#a3c4e4, #2f5884) } .h3 { background: light-dark(#6a9fd2, #4a86c2) }
.h4 { background: #f0b429 } .h5 { background: #e2552c } .h6 { background: #a31621 }
.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 21rem), 1fr)); gap: .8rem }
.card { border: 1px solid var(--line); border-radius: 6px; padding: .8rem; min-width: 0; font-size: .9rem }
.card.best { border: 2px solid var(--good) }
.bar { height: .5rem; background: var(--panel); position: relative; margin: .6rem 0 }
.bar i { display: block; height: 100% }
.bar b { position: absolute; top: -3px; bottom: -3px; border-left: 2px solid var(--ink) }
dl { display: grid; grid-template-columns: 1fr auto; margin: 0 } dd { margin: 0; text-align: right }
pre { background: var(--panel); padding: .6rem; margin: .5rem 0 0; font-size: .75rem; overflow-x: auto }
.card pre, pre.line { white-space: pre-wrap }
@media (max-width: 48rem) {
  body { padding: 1rem } h1 { font-size: 1.3rem }
  table { font-size: .85rem } th, td { padding: .25rem .4rem } th { white-space: normal; overflow-wrap: normal }
  .map { grid-template-columns: minmax(0, 1fr); gap: 0 } .map > span { margin-top: .3rem } .axis .minor { display: none }
}
</style>
)";

/// The highest utilisation of each colour but the last.
constexpr std::array heat_steps = {0.0, 0.1, 0.4, 0.8, 1.0, 2.0};

size_t heat_level(double utilisation) {
  return static_cast<size_t>(std::ranges::lower_bound(heat_steps, utilisation) - heat_steps.begin());
}

/// Keys and names are other people's text, so every piece of text goes through this on its way to the page.
std::string escape(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").contains(c)) {
      safe += fmt::format("&#{};", static_cast<int>(c));
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string element(std::string_view tag, std::string_view text, std::string_view css_class = {}) {
  const std::string attribute = css_class.empty() ? "" : fmt::format(" class=\"{}\"", css_class);
  return fmt::format("<{0}{1}>{2}</{0}>\n", tag, attribute, escape(text));
}

std::string html_list(std::string_view heading, const std::vector<std::string>& items) {
  if (items.empty()) return {};
  std::string html = element("h2", heading) + "<ul>\n";
  for (const std::string& item : items) html += element("li", item);
  return html + "</ul>\n";
}

std::string html_table(const Grid& grid) {
  if (grid.rows.empty()) return {};
  std::string html = "<div class=\"scroll\"><table><thead><tr>";
  for (const std::string& heading : grid.headings) html += element("th", heading);
  html += "</tr></thead><tbody>\n";
  for (const Grid::Cells& row : grid.rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += element(&cell == row.data() ? "th" : "td", cell);
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string preformatted(std::string_view code) {
  std::string html = code.contains('\n') ? "<pre>" : "<pre class=\"line\">";
  for (const std::string_view line : split(code, '\n')) html += escape(line) + "\n";
  return html + "</pre>\n";
}

/// A narrow screen keeps every mark, and drops every second label if there are many.
std::string axis_html(const TimeAxis& axis) {
  std::string html = "<div class=\"axis\">";
  for (size_t i = 0; i < axis.ticks.size(); ++i) {
    const auto& [position, label] = axis.ticks[i];
    html += fmt::format(R"(<i style="left:{:.2f}%"></i>)", 100 * position);
    if (position < 0.05 || position > 0.95) continue;  // Its label would stick out. The caption gives both ends.
    html += fmt::format(R"(<time{} style="left:{:.2f}%">{}</time>)",
                        axis.ticks.size() > 4 && i % 2 == 1 ? R"( class="minor")" : "", 100 * position, escape(label));
  }
  return html + "</div>\n" + element("div", axis.caption, "caption");
}

std::string heat_map(const Report& report, const Distribution& distribution) {
  if (distribution.hot_partitions.empty() || report.rates != Rates::measured) return {};
  std::string html = element("h3", "Peak second over time, as a share of the ceiling");
  html += "<div class=\"map\" role=\"img\" aria-label=\"A heat map of the keys in the table below\">\n";
  for (const Partition& partition : distribution.hot_partitions) {
    html += element("span", key_label(partition.key)) + "<div class=\"cells\">";
    const auto slice = (report.end - report.start) / std::ssize(partition.heat);
    Time from = report.start;
    for (const double heat : partition.heat) {
      html += fmt::format(R"(<i class="h{}" title="{} from {}"></i>)", heat_level(heat), escape(percent(heat)),
                          time_text(from));
      from += slice;
    }
    html += "</div>\n";
  }
  html += axis_html(time_axis(report.start, report.end));
  html += R"(</div><div class="legend"><span><i class="h0"></i>idle</span>)";
  for (size_t level = 1; level <= heat_steps.size(); ++level) {
    const bool last = level == heat_steps.size();
    html += fmt::format(R"(<span><i class="h{}"></i>{} {:.0f}%</span>)", level, last ? "over" : "up to",
                        100 * (last ? heat_steps.back() : heat_steps.at(level)));
  }
  return html + "</div>\n";
}

std::string cards(const Report& report, const Distribution& distribution) {
  if (distribution.candidates.empty()) return {};
  const Grid grid = candidate_grid(report, distribution);
  const double scale = std::max(1.0, distribution.hot_partitions.front().utilisation);
  std::string html = element("h3", "Other keys, replayed on the same traffic") + "<div class=\"cards\">\n";
  for (size_t i = 0; i < distribution.candidates.size(); ++i) {
    const Candidate& candidate = distribution.candidates[i];
    html += fmt::format("<div class=\"card{}\">", candidate.recommended ? " best" : "");
    html += element("h4", grid.rows[i].front() + (candidate.recommended ? ": best" : ""),
                    candidate.recommended ? "good" : "");
    html += fmt::format(
        R"(<div class="bar" title="Against today's peak. The mark is the ceiling."><i class="h{}" style="width:{:.1f}%"></i>)"
        R"(<b style="left:{:.1f}%"></b></div><dl>)",
        std::max<size_t>(3, heat_level(candidate.utilisation)), 100 * std::min(1.0, candidate.utilisation / scale),
        100 / scale);
    for (size_t column = 1; column < grid.headings.size(); ++column) {
      html += element("dt", grid.headings[column]) + element("dd", grid.rows[i][column]);
    }
    html += "</dl>" + element("p", candidate.caveat, "soft") + preformatted(candidate.definition) + "</div>\n";
  }
  return html + "</div>\n";
}

std::string section(const Report& report, const Distribution& distribution) {
  std::string html = element("h2", title(report, distribution));
  if (const std::optional<Contents>& contents = distribution.contents)
    html += element("p", describe_contents(*contents), "soft") + html_table(contents_grid(*contents));
  if (report.rates == Rates::none) return html;
  html += element("p", describe_spread(distribution), "soft");
  if (distribution.verdict != report.verdict) html += element("p", distribution.verdict);
  html += heat_map(report, distribution);
  html += html_table(partition_grid(report, distribution)) + cards(report, distribution);
  if (const Grid capacity = capacity_grid(distribution); !capacity.rows.empty()) {
    html += element("h3", "Capacity") + html_table(capacity);
  }
  for (const std::string& sentence : describe_capacity(distribution)) html += element("p", sentence, "soft");
  return html;
}

std::string design_section(const Report& report, const Design& design) {
  std::string html = html_list("What to do", design.steps);
  for (const auto& [caption, code] : design_listings(report, design))
    html += element("p", caption) + preformatted(code);
  return html;
}

}  // namespace

std::string to_html(const Report& report) {
  std::string html(page_head);
  html += element("title", "Partition keys: " + report.main.name);
  html += element("h1", headline(report), report.has_problem() ? "bad" : "good");
  html += element("p", report.verdict, "verdict") + element("p", describe_traffic(report), "soft");
  for (const std::string& warning : report.warnings) html += element("p", warning, "bad");
  for (const std::string& spot : report.blind_spots) html += element("p", spot, "bad");
  for (const Violation& violation : report.violations) html += element("p", describe_violation(violation), "bad");
  for (const Distribution* distribution : distributions(report)) html += section(report, *distribution);
  if (report.recommended) html += design_section(report, *report.recommended);
  if (report.cost)
    html +=
        element("h2", "Cost a month") + html_table(cost_grid(report)) + element("p", describe_prices(report), "soft");
  if (const Grid sizes = size_grid(report); !sizes.rows.empty())
    html += element("h2", "Rows") + html_table(sizes) + html_table(large_item_grid(report));
  return html + html_list("The input", report.notes) + html_list("Modelled rather than known", report.assumptions) +
         "</html>\n";
}

}  // namespace tailrace::keys
