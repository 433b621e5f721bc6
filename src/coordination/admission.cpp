#include "coordination/admission.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace tailrace::coordination {
namespace {

using metadata::Lease;
using metadata::TableContents;

constexpr std::string_view use_another_table = "choose another application name, or set tableName";
constexpr std::string_view start_afresh =
    "its checkpoints do not fit this stream, so delete the table or choose another application name";

std::string stamp_of(const kinesis::StreamSummary& stream) {
  return fmt::format("{}@{}", stream.arn, epoch_millis(stream.created) / 1000);
}

std::string arn_in(const std::string& stamp) { return stamp.substr(0, stamp.rfind('@')); }

[[noreturn]] void refuse(const Context& context, std::string_view why, std::string_view remedy) {
  throw Error(Errc::conflict, fmt::format("table '{}' {}", context.tables.name(), why), std::string(remedy));
}

void check_format(const Context& context, const TableContents& table) {
  const bool is_2x =
      table.client_version ? table.client_version->state != metadata::client_version_3x : !table.leases.empty();
  if (is_2x) {
    refuse(context, "belongs to a KCL 2.x application, or to one that has not finished its upgrade to 3.x",
           "finish the upgrade with Java KCL 3.5 first");
  }
  if (std::ranges::any_of(table.leases, [](const Lease& lease) { return !lease.stream_id.empty(); })) {
    refuse(context, "is in KCL's multi-stream format", use_another_table);
  }
}

void check_stamp(const Context& context, const std::string& stored, const kinesis::StreamSummary& stream) {
  if (stored == stamp_of(stream)) return;
  if (arn_in(stored) != stream.arn) refuse(context, "belongs to another stream, " + arn_in(stored), use_another_table);
  refuse(context, fmt::format("belongs to an earlier stream named '{}'", context.stream.name()), start_afresh);
}

/// Java stores nothing that names the stream for certain, so this goes by what its items give away.
Task<> check_by_evidence(const Context& context, const TableContents& table) {
  const std::string& name = context.stream.name();
  if (!table.streams.empty() && !std::ranges::contains(table.streams, name)) {
    refuse(context, fmt::format("belongs to another stream, '{}'", table.streams.front()), use_another_table);
  }
  if (table.leases.empty()) co_return;

  const std::string foreign =
      fmt::format("belongs to another stream than '{}', or to an earlier one of that name", name);
  const Lease* probe = nullptr;
  const std::vector<kinesis::Shard> listing = co_await context.stream.list_shards();
  for (const kinesis::Shard& shard : listing) {
    const Lease* lease = table.find_lease(shard.id);
    if (lease == nullptr) continue;
    if (lease->range.value_or(shard.range) != shard.range) refuse(context, foreign, start_afresh);
    if (!lease->checkpoint.is_sentinel()) probe = lease;
  }
  if (probe == nullptr) co_return;
  const kinesis::Cursor cursor{"AT_SEQUENCE_NUMBER", probe->checkpoint.sequence_number()};
  const Result<std::string> iterator = co_await attempt(context.stream.shard_iterator(probe->key, cursor));
  if (iterator) co_return;
  if (iterator.error().service_code() == "InvalidArgumentException") refuse(context, foreign, start_afresh);
  throw iterator.error();
}

}  // namespace

void check_worker_id(const std::string& id, const std::string& stream_name) {
  const bool reserved = id == metadata::lock_key || id == metadata::client_version_key ||
                        id == metadata::table_migration_key || id == stream_name || id.starts_with("shardId-");
  if (reserved || id.size() > 255 || !is_utf8(id) || printable(id) != id) {
    throw Error(
        Errc::invalid_argument, fmt::format("'{}' cannot be a worker id", id),
        "use up to 255 bytes of plain text that is not the name of the stream, a shard or one of KCL's own items");
  }
}

Task<> enter_table(const Context& context, kinesis::StreamSummary stream, WallTime launched_at) {
  if (co_await context.tables.detect_layout() == metadata::Layout::three_tables) {
    refuse(context, "is one of the three tables of a KCL 3.0-3.4 application",
           "migrate it to a single table with Java KCL 3.5 first");
  }
  const auto description = co_await context.tables.ensure_lease_table(context.settings.deletion_protection);
  TableContents table = co_await context.tables.scan();
  // A scan can miss the item that a worker creates just before the first leases.
  if (!table.client_version && !table.leases.empty()) table = co_await context.tables.scan();
  check_format(context, table);

  if (!table.client_version || table.client_version->stream.empty()) {
    co_await check_by_evidence(context, table);
    metadata::ClientVersion wanted{.state = metadata::client_version_3x, .stream = stamp_of(stream)};
    if (table.leases.empty() && context.start.kind != Start::Kind::oldest) {
      wanted.start_at = context.start.kind == Start::Kind::latest ? launched_at : context.start.time;
    }
    table.client_version = co_await context.tables.coordinator().establish_client_version(wanted, context.worker_id);
    check_format(context, table);
  }
  check_stamp(context, table.client_version->stream, stream);
  co_await context.tables.ensure_owner_index(description);
}

std::string stream_arn_in(const TableContents& table) {
  return table.client_version ? arn_in(table.client_version->stream) : "";
}

}  // namespace tailrace::coordination
