#include "source/kinesis/aged_cursor.hpp"

#include "source/kinesis/gap_finder.hpp"

namespace tailrace::kinesis {
namespace {

constexpr int replies_in_a_standstill = 3;
constexpr Duration least_progress = 1s;
constexpr Duration longest_patience = 1h;

}  // namespace

void AgedCursor::note_read(const RecordsReply& reply) {
  const Duration lag = reply.lag;
  if (reply.stored_records > 0 || lag < least_retention - retention_edge_width) return standstill_.reset();
  if (!standstill_ || lag <= standstill_->lag - least_progress)
    standstill_ = Standstill{stream_.client().runtime().now(), lag};
  ++standstill_->replies;
}

Task<bool> AgedCursor::is_stuck_after(const Position& passed) {
  const Instant now = stream_.client().runtime().now();
  if (!standstill_ || standstill_->replies < replies_in_a_standstill || now < standstill_->since + patience_)
    co_return false;
  const Standstill standstill = *std::exchange(standstill_, std::nullopt);
  patience_ = std::min(2 * patience_, longest_patience);

  // Reopening short of the edge would skip nothing, but could mean reading days of records only to leave them out.
  const Result<StreamSummary> summary = co_await attempt(stream_.describe());
  if (!summary) {
    log_.warning("{} gives only empty replies, and whether its position has aged out is not known: {}", shard_id_,
                 summary.error().what());
    co_return false;
  }
  const Duration retention = summary->retention;
  const bool at_edge = standstill.lag >= retention - retention_edge_width;
  // Only sequence numbers are left out of a reply, so records from before a wanted time would be delivered.
  const bool time_is_in_stream = passed.is_sentinel() && start_at_ > stream_.client().service_time() - retention;
  const bool reopen = at_edge && !time_is_in_stream;
  log_.warning("for {:.0f} s, {} has given only empty replies that stay {:.1f} h behind{}",
               to_seconds(now - standstill.since), shard_id_, to_seconds(standstill.lag) / 3600,
               reopen ? ": its position has aged out, so it is reopened at the oldest record" : "");
  co_return reopen;
}

}  // namespace tailrace::kinesis
