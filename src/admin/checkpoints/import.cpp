#include "admin/checkpoints/import.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "admin/checkpoints/source.hpp"
#include "admin/status/holes.hpp"

namespace tailrace::checkpoints {
namespace {

using fleet::Lease;
using fleet::TableContents;
using inspection::StreamRef;
using kinesis::HashRange;

[[noreturn]] void refuse_misfit(const std::string& key, std::string_view what) {
  throw Error(Errc::invalid_argument, fmt::format("the file's {} for {} is not of that shard", what, key),
              "the file is for another stream, or was changed by mistake");
}

/// Checks the leases, and gives them the lineage that Kinesis knows.
Task<> confirm(Source& source, std::vector<Lease>& leases) {
  const Fit fit = co_await check_fit(source, leases);
  if (!fit.wrong_ranges.empty()) refuse_misfit(fit.wrong_ranges.front(), "hash range");
  if (!fit.wrong_checkpoints.empty()) refuse_misfit(fit.wrong_checkpoints.front(), "checkpoint");
  for (Lease& lease : leases) {
    if (const kinesis::Shard* shard = source.find(lease.key)) {
      lease.parents = shard->parents;
      lease.range = shard->range;
    } else if (!source.shards.empty() && lease.key > source.shards.back().id) {
      // Ids only rise, so this is not one that has expired.
      throw Error(Errc::invalid_argument, fmt::format("stream '{}' has no {}", source.stream.name(), lease.shard_id()),
                  "the file is for another stream");
    }
  }
}

/// A lease need not have one stored.
void fill_in_ranges(const Source& source, std::vector<Lease>& leases) {
  for (Lease& lease : leases) {
    const kinesis::Shard* shard = source.find(lease.key);
    if (!lease.range && shard != nullptr) lease.range = shard->range;
  }
}

/// The keys that none of the leases speaks for. A lease leaves its keys to its children, if they are there.
std::vector<HashRange> keys_left_out(std::span<const Lease> leases) {
  std::set<std::string_view> parents;
  for (const Lease& lease : leases) parents.insert(lease.parents.begin(), lease.parents.end());
  std::vector<HashRange> covered;
  for (const Lease& lease : leases) {
    if (!lease.finished() || !parents.contains(lease.key)) covered.push_back(lease.range.value_or(HashRange{}));
  }
  return inspection::gaps_between(std::move(covered));
}

void add_edits(std::vector<Edit>& edits, const TableContents& stored, TableContents wanted, bool stream_is_known) {
  for (Lease& lease : wanted.leases) {
    const Lease* before = stored.find_lease(lease.key);
    if (before != nullptr && !lease.range) lease.range = before->range;
    if (before != nullptr && before->range && before->range != lease.range) refuse_misfit(lease.key, "hash range");
    add_edit(edits, before, lease, "");
  }
  const std::vector<HashRange> left_out = keys_left_out(wanted.leases);
  const auto rangeless = std::ranges::find_if(wanted.leases, [](const Lease& lease) { return !lease.range; });
  for (const Lease& lease : stored.leases) {
    if (wanted.find_lease(lease.key) != nullptr) continue;
    if (!stream_is_known && rangeless != wanted.leases.end()) {
      throw Error(
          Errc::invalid_argument,
          fmt::format("the file has no hash range for {}, so it may or may not replace {}", rangeless->key, lease.key),
          "pass --stream");
    }
    const HashRange range = lease.range.value_or(HashRange{});
    const auto gap =
        std::ranges::find_if(left_out, [&](const HashRange& keys) { return inspection::overlap(keys, range); });
    if (gap == left_out.end()) {
      add_edit(edits, &lease, std::nullopt, "its keys are those of other shards in the file");
    } else if (!lease.finished() && (!gap->contains(range.first) || !gap->contains(range.last))) {
      throw Error(Errc::invalid_argument,
                  fmt::format("the file has leases for only some of the keys that {} is reading", lease.key),
                  "import a whole export, or use `tailrace checkpoints reset --shard`");
    }
  }
}

}  // namespace

std::vector<StreamRef> streams_to_import(const CheckpointFile& file, const TableContents& table,
                                         const std::string& wanted, std::string_view region) {
  const bool file_has_many = !file.leases.front().stream_id().empty();
  const bool table_has_many = table.leases.empty() ? table.stamp.stream == fleet::Stamp::many_streams
                                                   : !table.leases.front().stream_id().empty();
  if (file_has_many != table_has_many && (!table.leases.empty() || !table.stamp.stream.empty())) {
    throw Error(Errc::invalid_argument,
                fmt::format("the {} is in KCL's multi-stream format, and the {} is not",
                            file_has_many ? "file" : "table", file_has_many ? "table" : "file"),
                "the two formats cannot share a table");
  }
  if (file_has_many) return inspection::streams_of({.leases = file.leases}, wanted, region);
  return inspection::streams_of(table, wanted.empty() ? file.stream : wanted, region);
}

Task<std::vector<Edit>> plan_import(aws::Client& kinesis, const TableContents& table, const CheckpointFile& file,
                                    std::span<const StreamRef> streams) {
  const TableContents saved{.leases = file.leases};
  std::vector<Edit> edits;
  for (const StreamRef& stream : streams) {
    require_readable_leases(table, stream);
    TableContents wanted = saved.of_stream(stream.id);
    TableContents stored = table.of_stream(stream.id);
    if (!stream.address.empty()) {
      Result<Source> source = co_await attempt(open_source(kinesis, stream, table));
      // A multi-stream table can keep the leases of a stream that has been deleted.
      if (!source && (stream.id.empty() || source.error().code() != Errc::not_found)) throw source.error();
      if (source) {
        co_await confirm(*source, wanted.leases);
        fill_in_ranges(*source, stored.leases);
      }
    }
    add_edits(edits, stored, std::move(wanted), !stream.address.empty());
  }
  std::ranges::sort(edits, {}, &Edit::key);
  co_return edits;
}

}  // namespace tailrace::checkpoints
