#include "consumer/gap_finder.hpp"

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

using std::chrono::milliseconds;

constexpr Duration summary_life = 1min;
/// The service's clock is known only this well.
constexpr Duration clock_error = 2s;
/// A later record can have an earlier time.
constexpr auto arrival_disorder = 1min;

WallTime place_of_empty(const Fetched& fetched) {
  return fetched.read_at - milliseconds(fetched.reply.millis_behind_latest);
}

}  // namespace

Task<> Retention::ask() {
  asking_ = true;
  const ScopeGuard on_exit([this] {
    asking_ = false;
    asked_.notify();
  });
  const Result<kinesis::StreamSummary> summary = co_await attempt(stream_.describe());
  ask_at_ = stream_.client().runtime().now() + summary_life;
  if (summary) summary_ = *summary;
  if (!summary_ && !std::exchange(warned_, true))
    log_.warning("cannot tell whether records are ageing out unread: {}", summary.error().what());
}

Task<std::optional<Retention::Span>> Retention::at(WallTime time) {
  co_await asked_.until([this] { return !asking_; });
  if (stream_.client().runtime().now() >= ask_at_) co_await ask();
  if (!summary_ || summary_->retention == Duration{}) co_return std::nullopt;
  co_return Span{summary_->created, time - std::chrono::floor<milliseconds>(summary_->retention)};
}

GapFinder::GapFinder(Retention& retention, const Position& position, std::optional<WallTime> read_to)
    : retention_(retention), reached_(read_to) {
  if (!position.is_sentinel()) anchor_.emplace(position.sequence_number());
}

Task<std::optional<GapFinder::Gap>> GapFinder::inspect(const Fetched& fetched) {
  const kinesis::RecordsReply& reply = fetched.reply;
  // Whoever moved the checkpoint back has left the time behind.
  if (reply.stored_records > 0 && reached_ > reply.first_arrival + arrival_disorder) reached_.reset();
  std::optional<Gap> gap;
  if (fetched.shard_expired) {
    gap = Gap{true, "the whole shard has left the stream"};
  } else if (!anchor_) {
    gap = co_await gap_before(fetched);
  } else if (reply.stored_records > 0 && Position(reply.first_sequence_number) <= *anchor_) {
    reached_.reset();
  } else if (reply.stored_records > 0 || fetched.caught_up || reply.ends_shard()) {
    Task<std::optional<Gap>> search =
        reached_ ? gap_before(fetched) : gap_of_unknown_age(fetched, anchor_->sequence_number());
    gap = co_await search;
  } else {
    co_return gap;
  }
  anchor_.reset();
  pass(fetched);
  co_return gap;
}

Task<std::optional<GapFinder::Gap>> GapFinder::gap_before(const Fetched& fetched) {
  const Duration missed_before = std::exchange(missed_, {});
  if (!reached_ || *reached_ >= fetched.read_at - least_retention) co_return std::nullopt;
  const std::optional<Retention::Span> span = co_await retention_.at(fetched.read_at);
  if (!span) co_return std::nullopt;

  const WallTime from = std::max(*reached_, span->created);
  const WallTime to =
      std::min(span->horizon, fetched.reply.stored_records > 0 ? fetched.reply.first_arrival : place_of_empty(fetched));
  if (to <= from) co_return std::nullopt;
  missed_ = missed_before + (to - from);
  if (missed_ <= clock_error) co_return std::nullopt;
  missed_ = {};
  co_return Gap{true, fmt::format("whatever arrived from {} to {} is gone", format_time(from), format_time(to))};
}

/// Java stores no time with a checkpoint, so only the age of the oldest record that is left can tell.
Task<std::optional<GapFinder::Gap>> GapFinder::gap_of_unknown_age(const Fetched& fetched, std::string sequence_number) {
  const std::optional<Retention::Span> span = co_await retention_.at(fetched.read_at);
  if (!span || span->horizon <= span->created) co_return std::nullopt;
  const bool was_busy =
      fetched.reply.stored_records > 0 && fetched.reply.first_arrival < span->horizon + retention_edge_width;
  co_return Gap{was_busy, fmt::format("whatever arrived after its checkpoint {} and before {} is gone", sequence_number,
                                      format_time(span->horizon))};
}

void GapFinder::pass(const Fetched& fetched) {
  WallTime place = fetched.read_at;
  if (!fetched.caught_up && !fetched.reply.ends_shard()) {
    place = fetched.reply.stored_records > 0 ? fetched.reply.last_arrival : place_of_empty(fetched);
    if (fetched.reply.stored_records == 0 && place < fetched.read_at - least_retention + retention_edge_width)
      place += retention_edge_width;
  }
  reached_ = std::max(place, reached_.value_or(place));
}

}  // namespace tailrace::consumer
