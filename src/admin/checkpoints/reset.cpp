#include "admin/checkpoints/reset.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/runtime/task_group.hpp"
#include "base/text.hpp"
#include "fleet/lineage/lineage.hpp"
#include "source/kinesis/seeker.hpp"

namespace tailrace::checkpoints {
namespace {

using fleet::Lease;
using fleet::TableContents;
using kinesis::Shard;
using source::Place;
using Keys = std::set<std::string>;
using Places = std::map<std::string, Place>;

constexpr size_t concurrent_shards = 32;
constexpr auto future_margin = 2s;

Keys ancestors_of(const Keys& keys, const Source& source) {
  Keys ancestors;
  for (const Shard& shard : source.shards | std::views::reverse) {
    if (keys.contains(shard.id) || ancestors.contains(shard.id))
      ancestors.insert(shard.parents.begin(), shard.parents.end());
  }
  return ancestors;
}

Keys keys_of(std::span<const Lease> leases) {
  return leases | std::views::transform(&Lease::key) | std::ranges::to<Keys>();
}

bool has_parent_in(const Keys& keys, const Shard& shard) {
  return std::ranges::any_of(shard.parents, [&](const std::string& parent) { return keys.contains(parent); });
}

std::string note_on(const Place& place) {
  if (place.next_arrival) return "from the record of " + format_time(*place.next_arrival);
  return place.checkpoint.is_sentinel() ? "from the oldest record" : "after the newest record";
}

/// One walk down the lineage, as far as the places that are known so far allow.
class Walk {
 public:
  /// `table` holds the one stream's leases.
  Walk(const Source& source, const TableContents& table, const Keys& named, const Places& places)
      : source_(source),
        table_(table),
        places_(places),
        chosen_(named),
        above_(ancestors_of(named, source)),
        passed_(ancestors_of(keys_of(table.leases), source)) {
    for (const Lease& lease : table.leases) {
      if (source.find(lease.key) == nullptr) visit_expired(lease);
    }
    for (const Shard& shard : source.shards) visit(shard);
  }

  /// The shards whose places the next walk needs.
  const std::vector<Shard>& to_seek() const { return to_seek_; }

  std::vector<Edit> edits() && {
    std::map<std::string, std::vector<std::string>> children;
    for (const Shard& shard : source_.shards) {
      for (const std::string& parent : shard.parents) children[parent].push_back(shard.id);
    }
    // A finished lease is cleaned up only once each child has one, so one that stays needs those below it.
    Keys leased;
    for (const Shard& shard : source_.shards) {
      const Lease* stored = table_.find_lease(shard.id);
      if (unfinished_.contains(shard.id)) continue;
      if (stored == nullptr && !needed_.contains(shard.id) && !has_parent_in(leased, shard)) continue;
      leased.insert(shard.id);
      if (stored != nullptr && stored->finished()) continue;
      Lease lease = fleet::new_lease(shard);
      lease.checkpoint = Position::shard_end();
      lease.children = children[shard.id];
      add_edit(edits_, stored, lease, "closed, with nothing to read");
    }
    std::ranges::sort(edits_, {}, &Edit::key);
    return std::move(edits_);
  }

 private:
  /// Where the shard's reading stands.
  Position stored_position(const std::string& key) const {
    if (const Lease* lease = table_.find_lease(key)) return lease->checkpoint;
    return passed_.contains(key) ? Position::shard_end() : Position::trim_horizon();
  }

  /// To move it forward would skip records of shards that were not named.
  [[noreturn]] static void refuse_to_advance(const std::string& ancestor) {
    throw Error(Errc::invalid_argument,
                fmt::format("reading has not come that far in {}, an ancestor of a shard that was named", ancestor),
                "name that shard too, if its unread records may be skipped");
  }

  void visit_expired(const Lease& lease) {
    if (chosen_.contains(lease.key)) return add_edit(edits_, &lease, std::nullopt, "no longer in the stream");
    if (lease.finished()) return;
    if (above_.contains(lease.key)) refuse_to_advance(lease.key);
    unfinished_.insert(lease.key);
  }

  void visit(const Shard& shard) {
    if (has_parent_in(chosen_, shard)) chosen_.insert(shard.id);
    const bool is_chosen = chosen_.contains(shard.id);
    if (!is_chosen && !above_.contains(shard.id) && !has_parent_in(reopened_, shard)) {
      if (stored_position(shard.id) != Position::shard_end()) unfinished_.insert(shard.id);
      return;
    }

    const Lease* stored = table_.find_lease(shard.id);
    if (has_parent_in(unfinished_, shard)) {
      // Whoever finishes the parents creates its lease, at TRIM_HORIZON.
      add_edit(edits_, stored, std::nullopt, fmt::format("read whole, after {}", fmt::join(shard.parents, " and ")));
      return reopen(shard, true);
    }
    const auto known = places_.find(shard.id);
    if (known == places_.end()) {
      to_seek_.push_back(shard);
      return reopen(shard, false);
    }
    const Place& place = known->second;
    if (!is_chosen && stored_position(shard.id) < place.checkpoint) refuse_to_advance(shard.id);
    if (place.checkpoint == Position::shard_end()) return;
    Lease lease = fleet::new_lease(shard);
    lease.checkpoint = place.checkpoint;
    add_edit(edits_, stored, lease, note_on(place));
    reopen(shard, !lease.started());
  }

  /// Until a shard has a checkpoint, only its parents' own leases show that they are finished.
  void reopen(const Shard& shard, bool needs_parents) {
    unfinished_.insert(shard.id);
    reopened_.insert(shard.id);
    if (needs_parents) needed_.insert(shard.parents.begin(), shard.parents.end());
  }

  const Source& source_;
  const TableContents& table_;
  const Places& places_;
  /// The shards named, and their descendants.
  Keys chosen_;
  /// Their ancestors, and those of any lease.
  Keys above_;
  Keys passed_;
  /// As things will be after the edits; the second only for shards that the reset covers.
  Keys unfinished_;
  Keys reopened_;
  Keys needed_;
  std::vector<Shard> to_seek_;
  std::vector<Edit> edits_;
};

Keys named_shards(const ResetRequest& request, const Source& source, const TableContents& table) {
  Keys all = keys_of(table.leases);
  for (const Shard& shard : source.shards) all.insert(shard.id);
  if (request.shards.empty()) return all;
  Keys named;
  for (const std::string& name : request.shards) {
    const std::string id = !name.empty() && all_digits(name) ? fmt::format("shardId-{:0>12}", name) : name;
    const std::string key = all.contains(id) ? id : request.stream.lease_key(id);
    if (!all.contains(key)) {
      throw Error(Errc::invalid_argument, fmt::format("stream '{}' has no shard '{}'", request.stream.name(), name),
                  "`tailrace status` lists the shards");
    }
    named.insert(key);
  }
  return named;
}

/// Java stores nothing that names the stream for certain. One bad checkpoint is no evidence: a reset may be its cure.
Task<> check_by_evidence(Source& source, const TableContents& table) {
  const Fit fit = co_await check_fit(source, table.leases);
  if (fit.wrong_ranges.empty() && (fit.wrong_checkpoints.empty() || fit.right_checkpoints > 0)) co_return;
  throw Error(Errc::conflict,
              fmt::format("the leases belong to another stream than '{}', or to an earlier one of that name",
                          source.stream.name()),
              "check --stream");
}

}  // namespace

Task<std::vector<Edit>> plan_reset(aws::Client& kinesis, const TableContents& table, ResetRequest request) {
  require_readable_leases(table, request.stream);
  const TableContents own = table.of_stream(request.stream.id);
  Source source = co_await open_source(kinesis, request.stream, table);
  if (request.target.kind == Start::Kind::time && request.target.time > kinesis.service_time() + future_margin) {
    throw Error(Errc::invalid_argument, format_time(request.target.time) + " is in the future",
                "a time without an offset is in UTC");
  }
  const Keys named = named_shards(request, source, own);
  if (table.stamp.stream.empty() || !request.stream.id.empty()) co_await check_by_evidence(source, own);

  Places places;
  const auto find_place = [&](const Shard& shard) -> Task<> {
    Shard plain = shard;
    plain.id = fleet::shard_id_in(shard.id);
    const Place place = co_await kinesis::seek(source.stream, plain, request.target, source.horizon());
    if (shard.open && place.checkpoint == Position::shard_end())
      throw Error(Errc::conflict, fmt::format("{} has just been split or merged", shard.id), "try again");
    places[shard.id] = place;
    if (request.on_progress) request.on_progress(places.size());
  };
  for (;;) {
    Walk walk(source, own, named, places);
    if (walk.to_seek().empty()) co_return std::move(walk).edits();
    co_await for_each_concurrently(kinesis.runtime(), walk.to_seek(), concurrent_shards, find_place);
  }
}

}  // namespace tailrace::checkpoints
