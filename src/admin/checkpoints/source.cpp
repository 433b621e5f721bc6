#include "admin/checkpoints/source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/runtime/task_group.hpp"
#include "fleet/admission.hpp"
#include "fleet/lineage/lineage.hpp"
#include "source/kinesis/shard_cursor.hpp"

namespace tailrace::checkpoints {
namespace {

using fleet::Lease;

constexpr size_t concurrent_probes = 32;
constexpr Duration pause_before_listing_again = 2s;

Task<> probe(Source& source, const Lease& lease, Fit& fit) {
  const kinesis::Shard* shard = source.find(lease.key);
  if (shard == nullptr) co_return;
  if (lease.range.value_or(shard->range) != shard->range) fit.wrong_ranges.push_back(lease.key);
  if (lease.checkpoint.is_sentinel()) co_return;
  const kinesis::Cursor cursor = kinesis::cursor_after(lease.checkpoint, {});
  const Result<std::string> iterator = co_await attempt(source.stream.shard_iterator(lease.shard_id(), cursor));
  if (iterator) {
    ++fit.right_checkpoints;
  } else if (const std::string& code = iterator.error().service_code(); code == "InvalidArgumentException" ||
                                                                        code == "ValidationException" ||
                                                                        code == "ResourceNotFoundException") {
    fit.wrong_checkpoints.push_back(lease.key);
  } else {
    throw iterator.error();
  }
}

}  // namespace

const kinesis::Shard* Source::find(std::string_view key) const {
  const auto found = std::ranges::lower_bound(shards, key, std::less{}, &kinesis::Shard::id);
  return found != shards.end() && found->id == key ? &*found : nullptr;
}

WallTime Source::horizon() const {
  return source::StreamDescription{.created = summary.created, .retention = summary.retention}.horizon_at(
      stream.client().service_time());
}

Task<Source> open_source(aws::Client& kinesis, inspection::StreamRef stream, const fleet::TableContents& table) {
  Source source{{kinesis, stream.address}};
  source.summary = co_await source.stream.describe();
  if (stream.id.empty() && !table.stamp.stream.empty() &&
      table.stamp.stream != fleet::stamp_of({source.summary.arn, source.summary.created})) {
    throw Error(Errc::conflict, fmt::format("the table belongs to an earlier stream named '{}'", stream.name()),
                "delete the table, or choose another application name");
  }
  source.shards = fleet::keyed(stream.id, co_await list_shards(source.stream));
  // A listing from before a split would have the children's checkpoints deleted, as of shards that have expired.
  const auto is_too_new = [&](const Lease& lease) {
    return lease.stream_id() == stream.id && source::listing_predates(source.shards, lease.key);
  };
  if (std::ranges::any_of(table.leases, is_too_new)) {
    co_await kinesis.runtime().sleep(pause_before_listing_again);
    source.shards = fleet::keyed(stream.id, co_await list_shards(source.stream));
  }
  std::ranges::sort(source.shards, {}, &kinesis::Shard::id);
  co_return source;
}

Task<Fit> check_fit(Source& source, std::span<const Lease> leases) {
  Fit fit;
  co_await for_each_concurrently(source.stream.client().runtime(), leases, concurrent_probes,
                                 [&](const Lease& lease) { return probe(source, lease, fit); });
  std::ranges::sort(fit.wrong_checkpoints);
  co_return fit;
}

void require_readable_leases(const fleet::TableContents& table, const inspection::StreamRef& stream) {
  for (const auto& [key, complaint] : table.malformed) {
    if (key.starts_with(stream.lease_key("shardId-"))) throw Error(Errc::corrupt_data, complaint);
  }
}

}  // namespace tailrace::checkpoints
