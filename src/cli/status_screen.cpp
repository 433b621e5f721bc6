#include "cli/status_screen.hpp"

#include <algorithm>
#include <array>
#include <future>
#include <ranges>
#include <thread>

#include <fmt/chrono.h>
#include <ftxui/component/component.hpp>
#include <ftxui/component/loop.hpp>
#include <ftxui/component/screen_interactive.hpp>
#include <ftxui/screen/string.hpp>

#include "cli/status_report.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

using admin::FleetStatus;
using ftxui::Color;
using ftxui::Element;
using ftxui::Elements;
using ftxui::Event;

constexpr std::chrono::milliseconds input_interval{30};
constexpr int width_for_checkpoints = 110;
constexpr int width_for_whole_checkpoints = 180;
constexpr std::array page_names{"Shards", "Workers", "Problems"};
/// As tmux, screen and the Linux console send these keys.
constexpr std::string_view other_home = "\033[1~";
constexpr std::string_view other_end = "\033[4~";

enum class Page { shards, workers, problems };

struct Line {
  std::string text;
  bool is_bad = false;
};

struct Listing {
  std::string heading{};
  std::vector<Line> lines{};
};

bool is_utf8_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// Breaks the paragraph into red lines, and indents all but the first.
void add_wrapped(std::vector<Line>& lines, const std::string& paragraph, int width) {
  std::string line;
  for (const auto part : std::views::split(paragraph, ' ')) {
    const std::string_view word(part);
    if (!line.empty() && ftxui::string_width(line + std::string(word)) > width)
      lines.push_back({std::exchange(line, "  "), true});
    line.append(word).push_back(' ');
  }
  lines.push_back({line, true});
}

Element draw(const Line& line) {
  return line.is_bad ? ftxui::text(line.text) | color(Color::Red) : ftxui::text(line.text);
}

class View final : public ftxui::ComponentBase {
 public:
  View(std::string application, FleetStatus status, ftxui::Closure leave)
      : application_(std::move(application)), status_(std::move(status)), leave_(std::move(leave)) {}

  /// After a failure, the last status stays.
  void update(std::future<std::optional<FleetStatus>> next) {
    try {
      status_ = *next.get();
      failure_.clear();
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  Element OnRender() override {
    const ftxui::Dimensions size = ftxui::Terminal::Size();
    Elements rows = summary(size);
    const Listing listing = page_ == Page::shards    ? list_shards(size.dimx)
                            : page_ == Page::workers ? list_workers(size.dimx)
                                                     : list_problems(size.dimx, filter_);
    const int total = static_cast<int>(listing.lines.size());
    page_height_ = std::max(1, size.dimy - static_cast<int>(rows.size()) - 2);
    top_ = std::clamp(top_, 0, std::max(0, total - page_height_));
    const int end = std::min(total, top_ + page_height_);

    rows.push_back(ftxui::text(listing.heading) | ftxui::inverted);
    std::transform(listing.lines.begin() + top_, listing.lines.begin() + end, std::back_inserter(rows), draw);
    rows.push_back(ftxui::filler());
    rows.push_back(footer(fmt::format("{}-{} of {}", std::min(top_ + 1, total), end, total)));
    return ftxui::vbox(std::move(rows));
  }

  bool OnEvent(Event event) override {
    if (typing_) return edit_filter(event);
    if (event == Event::q) leave_();
    if (event == Event::ArrowDown || event == Event::j) ++top_;
    if (event == Event::ArrowUp || event == Event::k) --top_;
    if (event == Event::PageDown || event == Event::Character(' ')) top_ += page_height_;
    if (event == Event::PageUp) top_ -= page_height_;
    if (event == Event::Home || event.input() == other_home || event == Event::g || event == Event::Tab) top_ = 0;
    if (event == Event::End || event.input() == other_end || event == Event::G)
      top_ = std::numeric_limits<int>::max() / 2;
    if (event == Event::Tab) page_ = static_cast<Page>((static_cast<size_t>(page_) + 1) % page_names.size());
    if (event == Event::Escape) filter_.clear();
    if (event == Event::Character('/')) typing_ = true;
    return true;
  }

 private:
  bool edit_filter(const Event& event) {
    if (event.is_character()) filter_ += event.character();
    if (event == Event::Backspace && !filter_.empty()) {
      while (filter_.size() > 1 && is_utf8_continuation(filter_.back())) filter_.pop_back();
      filter_.pop_back();
    }
    if (event == Event::Escape) filter_.clear();
    typing_ = event != Event::Escape && event != Event::Return;
    top_ = 0;
    return true;
  }

  Elements summary(ftxui::Dimensions size) const {
    const auto busy = std::ranges::count_if(status_.workers, [](const auto& worker) { return worker.leases > 0; });
    Elements rows{
        ftxui::hbox(
            {ftxui::text(printable(application_)) | ftxui::bold,
             ftxui::text(fmt::format(" ({})  Stream: {}", describe_layout(status_), describe_streams(status_))) |
                 ftxui::flex,
             ftxui::text(fmt::format("  {:%T} UTC", std::chrono::floor<std::chrono::seconds>(status_.time)))}),
        ftxui::text(fmt::format("Leases: {}  Holders: {}  Leader: {}", status_.shards.size(), busy,
                                printable(status_.leader.value_or("none"))))};

    std::vector<Line> alerts;
    if (!failure_.empty()) add_wrapped(alerts, "Not up to date: " + failure_, size.dimx);
    if (page_ != Page::problems) std::ranges::move(list_problems(size.dimx, "").lines, std::back_inserter(alerts));
    const auto room = static_cast<size_t>(std::max(2, size.dimy / 3));
    if (alerts.size() > room) {
      alerts.resize(room);
      alerts.back() = {fmt::format("… The Problems page has all {}.", status_.problems.size()), true};
    }
    std::ranges::transform(alerts, std::back_inserter(rows), draw);
    if (status_.problems.empty() && failure_.empty())
      rows.push_back(status_.undecided > 0 ? ftxui::text("Checking…")
                                           : ftxui::text("No problems") | color(Color::Green));
    return rows;
  }

  Element footer(const std::string& place) const {
    Elements parts;
    for (size_t page = 0; page < page_names.size(); ++page) {
      const Element name = ftxui::text(fmt::format(" {} ", page_names.at(page)));
      parts.push_back(name | (static_cast<Page>(page) == page_ ? ftxui::inverted : ftxui::dim));
    }
    const std::string filter = fmt::format("  /{}{}", printable(filter_), typing_ ? "_" : "  Esc clears");
    parts.push_back(ftxui::text(typing_ || !filter_.empty() ? filter : "  Tab page  ↑↓ scroll  / find  q quit") |
                    ftxui::flex);
    parts.push_back(ftxui::text(place));
    return ftxui::hbox(std::move(parts));
  }

  Listing list_shards(int width) const {
    std::vector<admin::ShardStatus> shards = status_.shards;
    std::erase_if(shards, [&](const admin::ShardStatus& shard) {
      return !shard.lease_key.contains(filter_) && !shard.owner.contains(filter_) &&
             std::ranges::none_of(shard.problems, [&](auto kind) { return name_of(kind).contains(filter_); });
    });
    sort_worst_first(shards);
    Listing listing = list(shard_table(status_, shards,
                                       width >= width_for_whole_checkpoints ? CheckpointColumn::whole
                                       : width >= width_for_checkpoints     ? CheckpointColumn::abbreviated
                                                                            : CheckpointColumn::none),
                           width);
    for (size_t row = 0; row < shards.size(); ++row) listing.lines[row].is_bad = !shards[row].problems.empty();
    return listing;
  }

  Listing list_workers(int width) const {
    std::vector<admin::WorkerStatus> workers = status_.workers;
    std::erase_if(workers, [&](const admin::WorkerStatus& worker) { return !worker.id.contains(filter_); });
    std::ranges::stable_sort(workers, std::greater{}, &admin::WorkerStatus::leases);
    return list(worker_table(status_, workers), width);
  }

  Listing list_problems(int width, const std::string& filter) const {
    Listing listing{"PROBLEM"};
    for (const admin::Problem& problem : status_.problems) {
      const auto matches = [&](const std::string& part) { return part.contains(filter); };
      if (name_of(problem.kind).contains(filter) || matches(problem.description) ||
          std::ranges::any_of(problem.subjects, matches))
        add_wrapped(listing.lines, printable(problem.text()), width);
    }
    return listing;
  }

  static Listing list(TextTable table, int width) {
    table.fit(static_cast<size_t>(width));
    Listing listing{table.line(0)};
    for (size_t row = 1; row < table.size(); ++row) listing.lines.push_back({table.line(row)});
    return listing;
  }

  std::string application_;
  FleetStatus status_;
  ftxui::Closure leave_;
  std::string failure_;
  Page page_ = Page::shards;
  int top_ = 0;
  int page_height_ = 1;
  std::string filter_;
  bool typing_ = false;
};

}  // namespace

void show_on_screen(std::string application, FleetStatus first, admin::StatusMonitor& monitor) {
  ftxui::ScreenInteractive screen = ftxui::ScreenInteractive::Fullscreen();
  screen.TrackMouse(false);  // Leaves the mouse for selecting text.
  const auto view = std::make_shared<View>(std::move(application), std::move(first), screen.ExitLoopClosure());
  ftxui::Loop loop(&screen, view);
  // Each scan runs on a thread of its own, so that keys work meanwhile. Only this thread touches the screen.
  // Leaving the scope stops a scan that is under way, and waits for its thread.
  while (!loop.HasQuitted()) {
    std::packaged_task scan([&monitor](const std::stop_token& stop) { return monitor.next(stop); });
    auto next = scan.get_future();
    const std::jthread scanner(std::move(scan));
    do {
      loop.RunOnce();
      if (loop.HasQuitted()) return;
    } while (next.wait_for(input_interval) != std::future_status::ready);
    view->update(std::move(next));
    screen.PostEvent(Event::Custom);
  }
}

}  // namespace tailrace::cli
