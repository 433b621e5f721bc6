#include "fleet/lineage/stored_starts.hpp"

#include <algorithm>

#include "fleet/try_step.hpp"

namespace tailrace::fleet {

Task<> store_stream_starts(const Context& context, const TableContents& table) {
  // A fleet that works as KCL 2.x does has no item to store them in.
  if (table.stamp.stream != Stamp::many_streams) co_return;
  const std::vector<std::string> leased = table.stream_ids();
  StreamStarts starts;
  for (const Streams::Listed& stream : context.streams.wanted()) {
    if (stream.options.start.kind == Start::Kind::latest && !std::ranges::binary_search(leased, stream.id) &&
        !table.stamp.stream_starts.contains(stream.id)) {
      starts.emplace(stream.id, context.streams.listed_at(stream.id));
    }
  }
  co_await context.tables.version_home(table).add_stream_starts(std::move(starts));
}

Task<> forget_stream_starts(const Context& context, const TableContents& table) {
  if (table.stamp.stream_starts.empty()) co_return;
  std::vector<std::string> ids = table.stream_ids();
  std::erase_if(ids, [&](const std::string& id) { return !table.stamp.stream_starts.contains(id); });
  co_await context.tables.version_home(table).forget_stream_starts(std::move(ids));
}

Task<std::optional<Position>> checkpoint_for_start(const Context& context, Lease lease) {
  const Streams::Listed* listed = context.streams.find(lease.stream_id());
  if (listed == nullptr || !listed->description) co_return std::nullopt;
  const WallTime horizon = listed->description->horizon_at(context.service_time());
  const std::string what = "find where " + lease.key + " begins";
  const Result<Position> last = co_await best_effort(
      context.log, what,
      context.streams.at(lease.stream_id()).last_record_before(lease.shard_id(), *lease.start_at, horizon));
  co_return last && !last->is_sentinel() ? std::optional(*last) : std::nullopt;
}

}  // namespace tailrace::fleet
