#include "advisor/advice/candidates.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "advisor/advice/key_parts.hpp"
#include "advisor/advice/unsharded.hpp"
#include "advisor/report/figures.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

constexpr uint32_t max_queries = KeyParts::max_counted;
constexpr size_t max_added_columns = 3;
constexpr size_t max_sharded_columns = 2;
constexpr int max_shard_attempts = 5;

/// A change helps if it ends the throttling, or brings the peak down to this share.
constexpr double useful_share = 0.9;

/// Rounds a number of shards up to one that can be replayed exactly from a CandidateColumn's hashes.
uint32_t replayable(uint32_t shards) {
  shards = std::clamp(shards, 2U, 9900U);
  while (CandidateColumn::modulus % shards != 0) ++shards;
  return shards;
}

/// Replays the traffic under each KeyChange that might help the hottest partition, and ranks the results.
class CandidateSearch {
 public:
  CandidateSearch(const TargetModel& model, const KeyChange& blank, const Traffic& traffic, const Replay& replay,
                  const ReplayRules& rules, const Partition& hottest)
      : model_(model), blank_(blank), traffic_(traffic), replay_(replay), rules_(rules), hottest_(hottest) {}

  std::vector<Candidate> candidates() {
    std::vector<Candidate> added;
    for (const CandidateColumn& column : traffic_.candidate_columns) {
      if (could_spread_key(column)) added.push_back(evaluate(Candidate::Kind::added_column, &column));
    }
    // A shard can spread a key no better than the column that it is calculated from.
    std::ranges::stable_sort(added, {}, [&](const Candidate& it) {
      return std::tuple(effect(it), it.queries_per_row_read != 1U, may_move_entries(it), it.utilisation);
    });
    std::vector<Candidate> all;
    for (size_t i = 0; i < std::min(max_sharded_columns, added.size()); ++i) {
      if (i == 0 || helps(added[i])) all.push_back(best_sharding(added[i]));
    }
    const auto by_rank = [&](const Candidate& each) { return rank(each); };
    std::ranges::stable_sort(added, {}, by_rank);
    // One that the service would not allow has no definition. It was needed only to judge its column for a shard.
    std::erase_if(added, [&](const Candidate& each) { return each.definition.empty() || blank_.reshards; });
    std::ranges::copy(added | std::views::take(max_added_columns), std::back_inserter(all));
    if (!blank_.reshards || all.empty()) all.push_back(evaluate(Candidate::Kind::time_bucket));
    std::ranges::stable_sort(all, {}, by_rank);
    for (Candidate& each : all) each.helps = effect(each) != Effect::none;
    all.front().recommended = effect(all.front()) == Effect::ends_throttling;
    return all;
  }

  std::string verdict(const Candidate& best) const {
    switch (effect(best)) {
      case Effect::ends_throttling:
        return fmt::format("{}: the busiest partition falls to {} of the ceiling.", best.summary,
                           percent(best.utilisation));
      case Effect::lowers_peak:
        return fmt::format("No key tried ends the throttling. The best leaves a partition at {} of the ceiling.",
                           percent(best.utilisation));
      case Effect::splits_rows:
        return "No key change helps while keeping the same rows: these writes replace one another, so merge them "
               "before writing. If each is meant to be a row of its own, the first key below does that.";
      default:
        break;
    }
    if (hottest_.demand.reads.peak * 2 > rules_.target_utilisation * static_cast<double>(rules_.ceiling[1])) {
      return "No key change helps: the reads ask for one row or for the whole key, and would still meet on a "
             "partition. Cache them, or read at half the cost with eventual consistency.";
    }
    return "No key change helps: no column tried differs enough within the busiest second. Merge or pace the writes, "
           "or add a column that does differ, such as an id.";
  }

 private:
  /// Best first.
  enum class Effect { ends_throttling, lowers_peak, splits_rows, none };

  bool helps(const Candidate& candidate) const {
    return candidate.utilisation <= useful_share * hottest_.utilisation ||
           (candidate.utilisation <= 1 && hottest_.utilisation > 1);
  }

  Effect effect(const Candidate& candidate) const {
    // A time bucket lowers a peak only if its boundary happens to fall within that second.
    if (candidate.kind == Candidate::Kind::time_bucket || !helps(candidate)) return Effect::none;
    if (candidate.splits_rows) return Effect::splits_rows;
    return candidate.utilisation <= 1 ? Effect::ends_throttling : Effect::lowers_peak;
  }

  /// An item's own key never changes. Any other column may, and then its entry moves to another part of the index.
  bool may_move_entries(const CandidateColumn* column) const {
    return blank_.key_schema > 0 && column != nullptr && !model_.is_table_key(column->slot) &&
           !key_schema_.has_column(column->slot);
  }
  bool may_move_entries(const Candidate& candidate) const {
    return may_move_entries(change_of(candidate, blank_, traffic_).column);
  }

  /// Each move would cost the index a second write, which the replay does not have.
  bool could_spread_key(const CandidateColumn& column) const {
    const bool moves_entries = may_move_entries(&column) && column.changes * 100 > traffic_.writes;
    return column.in_every_write && !moves_entries && !std::ranges::contains(key_schema_.partition_key, column.slot);
  }

  std::tuple<Effect, double, uint32_t, bool, double> rank(const Candidate& candidate) const {
    const uint32_t queries = candidate.queries_per_key_read.value_or(2 * max_queries) +
                             candidate.queries_per_row_read.value_or(2 * max_queries);
    return {effect(candidate), std::max(candidate.utilisation, rules_.target_utilisation), queries,
            may_move_entries(candidate), candidate.utilisation};
  }

  /// Hashing is never quite even, so the number of shards that arithmetic gives is only the first to try.
  Candidate best_sharding(const Candidate& unsharded) {
    const CandidateColumn& column =
        *std::ranges::find(traffic_.candidate_columns, unsharded.column, &CandidateColumn::name);
    const double aim = unsharded.utilisation <= rules_.target_utilisation ? rules_.target_utilisation : 1;
    const uint32_t by_arithmetic = replay_.distribution.hot_partitions.front().suggested_shards;
    Candidate latest = evaluate(Candidate::Kind::calculated_shard, &column, replayable(by_arithmetic));
    Candidate best = latest;
    for (int i = 1; i < max_shard_attempts && best.utilisation > aim && unsharded.utilisation <= aim; ++i) {
      const uint32_t more = std::max(latest.shards + 1, shards_needed(latest.utilisation * latest.shards, aim));
      latest = evaluate(Candidate::Kind::calculated_shard, &column, replayable(more));
      if (latest.utilisation < best.utilisation) best = latest;
    }
    return best;
  }

  MeasuredLoad replay_key(Requests requests, const KeyParts& key_parts, uint64_t added_bytes) {
    // A key's rows lie far apart. Looking them all up first lets the cache misses overlap.
    part_of_request_.resize(requests.size());
    std::ranges::transform(requests, part_of_request_.begin(),
                           [&](const Request& request) { return key_parts.part_of(request); });
    const bool asks_every_part = std::ranges::contains(part_of_request_, CandidateColumn::unknown);
    return meter_.measure_parts(requests, part_of_request_, asks_every_part ? key_parts.count(requests) : 1,
                                added_bytes);
  }

  MeasuredLoad replay_all(const KeyParts& key_parts, uint64_t added_bytes) {
    MeasuredLoad all = replay_key(replay_.requests_of(replay_.hottest_key), key_parts, added_bytes);
    // The added bytes multiply a request's cost by at most `growth`. A key that would still be below the ceiling and
    // below both peaks so far cannot change the result, and is not replayed.
    const auto growth = static_cast<double>(rules_.is_stream ? 1 + added_bytes : 2 * (1 + write_units(added_bytes)));
    const bool uses_both_limits = rules_.is_stream || traffic_.has_reads;
    for (uint32_t key = 0; key < replay_.key_count(); ++key) {
      const double lowest_peak = std::min(
          {1.0, rules_.utilisation({all.peak[0], 0}), uses_both_limits ? rules_.utilisation({0, all.peak[1]}) : 1.0});
      if (key == replay_.hottest_key || replay_.utilisation(key) * growth < lowest_peak) continue;
      all.merge(replay_key(replay_.requests_of(key), key_parts, added_bytes));
    }
    return all;
  }

  /// Whether writes to one row carry different values of the column, judged on the hottest key's first writes.
  bool splits_rows(const CandidateColumn& column) const {
    constexpr size_t sample = 100'000;
    if (!key_schema_.overwrites) return false;
    std::unordered_map<uint32_t, uint32_t> value_of_row;
    size_t writes = 0;
    size_t moved = 0;
    for (const Request& request : replay_.requests_of(replay_.hottest_key)) {
      const uint32_t row = traffic_.sort_keys[request.row];
      const uint32_t value = column.hashes[request.row];
      if (request.is_read || row == CandidateColumn::unknown || value == CandidateColumn::unknown) continue;
      if (value_of_row.try_emplace(row, value).first->second != value) ++moved;
      if (++writes == sample) break;
    }
    return moved * 1000 > writes;  // Fewer may be rows whose hashes collide.
  }

  Candidate evaluate(Candidate::Kind kind, const CandidateColumn* column = nullptr, uint32_t shards = 0) {
    KeyChange change = blank_;
    change.kind = kind;
    change.column = column;
    change.shards = shards;
    change.reshards &= kind == Candidate::Kind::calculated_shard;
    const KeyParts key_parts(model_, change, rules_);
    ChangedSchema design = model_.apply(change).value_or(ChangedSchema{});
    const MeasuredLoad measured = replay_all(key_parts, design.added_bytes);
    Candidate candidate{.kind = change.kind,
                        .column = change.column != nullptr ? change.column->name : "",
                        .shards = change.shards,
                        .partition_key = std::move(design.partition_key),
                        .demand = rules_.demand({.peak = measured.peak,
                                                 .peak_at = measured.peak_at,
                                                 .throttled = measured.throttled,
                                                 .throttled_requests = measured.throttled_requests}),
                        .utilisation = rules_.utilisation(measured.peak),
                        .definition = std::move(design.definition)};
    if (const uint32_t parts = key_parts.count(replay_.requests_of(replay_.hottest_key)); parts <= max_queries) {
      candidate.queries_per_key_read = parts;
    }
    const bool in_sort_key = key_parts.is_in_sort_key();
    candidate.queries_per_row_read = in_sort_key ? 1 : candidate.queries_per_key_read;
    candidate.splits_rows = change.column != nullptr && !in_sort_key && splits_rows(*change.column);
    explain(candidate, in_sort_key);
    return candidate;
  }

  void explain(Candidate& candidate, bool in_sort_key) const {
    const std::string& column = candidate.column;
    if (candidate.kind == Candidate::Kind::time_bucket) {
      candidate.summary = "Add a time bucket of one minute";
      candidate.caveat =
          "A bucket bounds a partition's size, not its rate: the requests of one second still meet in one bucket.";
      return;
    }
    const bool sharded = candidate.kind == Candidate::Kind::calculated_shard;
    candidate.summary =
        sharded ? fmt::format("Spread each key over {} write shards, calculated from {}", candidate.shards, column)
                : fmt::format("Add {} to the partition key", column);
    if (blank_.reshards) candidate.summary += ", in place of today's";
    if (rules_.is_stream) {
      candidate.caveat = fmt::format("Records stay in order only if they have the same key and the same {}.", column);
      return;
    }
    candidate.caveat = sharded
                           ? "The number of write shards is part of the stored format: changing it hides existing rows."
                           : fmt::format("A read must know every value of {} that it wants.", column);
    if (candidate.splits_rows) {
      candidate.caveat += " Writes that replace one another today would become separate rows.";
    } else if (!in_sort_key && key_schema_.overwrites) {
      candidate.caveat += fmt::format(" A row's {} must never change.", column);
    } else if (may_move_entries(candidate)) {
      candidate.caveat += fmt::format(" A write that changes an item's {} costs the index twice.", column);
    }
    if (std::ranges::any_of(model_.columns, &cql::Column::is_static)) {
      candidate.caveat += " Static columns would be kept apart in each new partition.";
    }
  }

  const TargetModel& model_;
  KeyChange blank_;
  const KeySchema& key_schema_ = model_.key_schemas[blank_.key_schema];
  const Traffic& traffic_;
  const Replay& replay_;
  const ReplayRules& rules_;
  /// Today's, which a change must improve on. Where the shards are replaced, `replay_` is of the keys without any.
  const Partition& hottest_;
  LoadMeter meter_{rules_};
  std::vector<uint32_t> part_of_request_;
};

}  // namespace

void suggest_better_keys(const TargetModel& model, const Options& options, size_t key_schema, const Traffic& traffic,
                         const ReplayRules& rules, Replay& replay) {
  Distribution& distribution = replay.distribution;
  if (distribution.hot_partitions.empty()) {
    distribution.verdict = "No row has this key.";
    return;
  }
  const Partition& hottest = distribution.hot_partitions.front();
  if (hottest.suggested_shards == 1) {
    distribution.verdict =
        fmt::format("The busiest partition peaks at {} of the ceiling.", percent(hottest.utilisation));
    return;
  }
  const KeyChange blank = blank_change(model, options, key_schema, traffic);
  const auto search_in = [&](const Replay& load) {
    CandidateSearch search(model, blank, traffic, load, rules, hottest);
    distribution.candidates = search.candidates();
    distribution.verdict = search.verdict(distribution.candidates.front());
  };
  if (!blank.reshards) return search_in(replay);
  // Other shards for this key alone would also move the rows of the one that it shares them with.
  if (const size_t holder = holder_of_shards(model, options).value_or(0); holder != key_schema) {
    distribution.verdict = fmt::format(
        "The busiest partition peaks at {} of the ceiling. This key has the same write shards as {}, so try more of "
        "those with --write-shards.",
        percent(hottest.utilisation), model.key_schemas[holder].name);
    return;
  }
  Unsharded merged(model, traffic, blank);
  search_in(Replay(merged.requests, merged.keys.size(), rules,
                   [&](uint32_t key) -> std::string_view { return merged.keys[key]; }));
}

}  // namespace tailrace::keys
