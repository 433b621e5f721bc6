#include "source/kinesis/gap_finder.hpp"

#include <fmt/format.h>

namespace tailrace::kinesis {
namespace {

using std::chrono::milliseconds;

constexpr Duration summary_life = 1min;
/// The service's clock is known only this well.
constexpr Duration clock_error = 2s;
/// A later record can have an earlier time.
constexpr auto arrival_disorder = 1min;

WallTime place_of_empty(const source::Page& page) { return page.read_at - page.lag; }

}  // namespace

Task<std::optional<Retention::Span>> Retention::at(WallTime time) {
  const Semaphore::Permit permit = co_await asking_.acquire();
  if (const Runtime& runtime = stream_.client().runtime(); runtime.now() >= ask_at_) {
    const Result<StreamSummary> summary = co_await attempt(stream_.describe());
    ask_at_ = runtime.now() + summary_life;
    if (summary) assume(summary->created, summary->retention);
    if (!created_ && !std::exchange(warned_, true))
      log_.warning("cannot tell whether records are ageing out unread: {}", summary.error().what());
  }
  if (period_ == Duration{}) co_return std::nullopt;
  co_return Span{*created_, time - std::chrono::floor<milliseconds>(period_)};
}

GapFinder::GapFinder(Retention& retention, const Position& position, std::optional<WallTime> read_to)
    : retention_(retention), reached_(read_to) {
  if (!position.is_sentinel()) anchor_.emplace(position.sequence_number());
}

Task<std::optional<GapFinder::Gap>> GapFinder::inspect(const source::Page& page) {
  // Whoever moved the checkpoint back has left the time behind.
  if (page.stored_records > 0 && reached_ > page.first_arrival + arrival_disorder) reached_.reset();
  std::optional<Gap> gap;
  if (page.shard_expired) {
    gap = Gap{true, "the whole shard has left the stream"};
  } else if (!anchor_) {
    gap = co_await gap_before(page);
  } else if (page.stored_records > 0 && Position(page.first_sequence_number) <= *anchor_) {
    reached_.reset();
  } else if (page.stored_records > 0 || page.caught_up || page.ends_shard) {
    Task<std::optional<Gap>> search =
        reached_ ? gap_before(page) : gap_of_unknown_age(page, anchor_->sequence_number());
    gap = co_await search;
  } else {
    co_return gap;
  }
  anchor_.reset();
  pass(page);
  co_return gap;
}

Task<std::optional<GapFinder::Gap>> GapFinder::gap_before(const source::Page& page) {
  const Duration missed_before = std::exchange(missed_, {});
  if (!reached_ || *reached_ >= page.read_at - least_retention) co_return std::nullopt;
  const std::optional<Retention::Span> span = co_await retention_.at(page.read_at);
  if (!span) co_return std::nullopt;

  const WallTime from = std::max(*reached_, span->created);
  const WallTime to = std::min(span->horizon, page.stored_records > 0 ? page.first_arrival : place_of_empty(page));
  if (to <= from) co_return std::nullopt;
  missed_ = missed_before + (to - from);
  if (missed_ <= clock_error) co_return std::nullopt;
  missed_ = {};
  co_return Gap{true, fmt::format("whatever arrived from {} to {} is gone", format_time(from), format_time(to))};
}

/// Java stores no time with a checkpoint, so only the age of the oldest record that is left can tell.
Task<std::optional<GapFinder::Gap>> GapFinder::gap_of_unknown_age(const source::Page& page,
                                                                  std::string sequence_number) {
  const std::optional<Retention::Span> span = co_await retention_.at(page.read_at);
  if (!span || span->horizon <= span->created) co_return std::nullopt;
  const bool was_busy = page.stored_records > 0 && page.first_arrival < span->horizon + retention_edge_width;
  co_return Gap{was_busy, fmt::format("whatever arrived after its checkpoint {} and before {} is gone", sequence_number,
                                      format_time(span->horizon))};
}

void GapFinder::pass(const source::Page& page) {
  WallTime place = page.read_at;
  if (!page.caught_up && !page.ends_shard) {
    place = page.stored_records > 0 ? page.last_arrival : place_of_empty(page);
    if (page.stored_records == 0 && place < page.read_at - least_retention + retention_edge_width)
      place += retention_edge_width;
  }
  reached_ = std::max(place, reached_.value_or(place));
}

}  // namespace tailrace::kinesis
