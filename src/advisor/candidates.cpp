#include "advisor/candidates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include "advisor/wording.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

using Run = Replay::Run;

constexpr uint32_t max_queries = 10'000;
constexpr size_t max_added_columns = 3;
constexpr size_t max_sharded_columns = 2;
constexpr int max_shard_attempts = 5;
constexpr int64_t bucket_seconds = 60;
/// A change helps if it ends the throttling, or brings the peak down to this share.
constexpr double useful_share = 0.9;

/// The nearest number of shards, going up, that can be replayed exactly.
uint32_t replayable(uint32_t shards) {
  shards = std::clamp(shards, 2U, 9900U);
  while (ColumnTrace::modulus % shards != 0) ++shards;
  return shards;
}

/// Every change divides each of today's partitions into parts.
struct Division {
  Change change;
  const ColumnTrace* column = nullptr;
  int64_t bucket = 0;

  /// Unknown for a read that does not give the column, and so must ask every part.
  uint32_t part(const Event& event) const {
    if (change.kind == Candidate::Kind::time_bucket)
      return static_cast<uint32_t>(event.time / bucket) % ColumnTrace::modulus;
    const uint32_t residue = column->residues[event.row];
    return residue == ColumnTrace::unknown || change.kind == Candidate::Kind::added_column ? residue
                                                                                           : residue % change.shards;
  }

  /// Stops counting once above `max_queries`.
  uint32_t count_parts(Run run) const {
    if (change.kind == Candidate::Kind::calculated_shard) return change.shards;
    std::unordered_set<uint32_t> parts;
    std::array<uint32_t, 1024> recent{};  // Spares most look-ups.
    recent.fill(ColumnTrace::unknown);
    for (const Event& event : run) {
      const uint32_t each = part(event);
      if (each != ColumnTrace::unknown && std::exchange(recent[each % recent.size()], each) != each) parts.insert(each);
      if (parts.size() > max_queries) break;
    }
    return std::max(1U, static_cast<uint32_t>(parts.size()));
  }
};

class Search {
 public:
  Search(const Store& store, const Layout& layout, const Traffic& traffic, const Replay& replay, const Rules& rules,
         const Partition& hottest)
      : store_(store), layout_(layout), traffic_(traffic), replay_(replay), rules_(rules), hottest_(hottest) {}

  std::vector<Candidate> candidates() {
    struct Added {
      const ColumnTrace* column;
      Candidate candidate;
    };
    std::vector<Added> added;
    for (const ColumnTrace& column : traffic_.columns) {
      if (!column.in_every_write || std::ranges::contains(layout_.partition_key, column.column)) continue;
      added.push_back({&column, evaluate(divide(Candidate::Kind::added_column, &column))});
    }
    // A shard can spread a key no better than the column that it is calculated from.
    std::ranges::stable_sort(added, {}, [&](const Added& each) {
      const Candidate& it = each.candidate;
      return std::tuple(standing(it), it.queries_per_row_read != 1U, it.utilisation);
    });
    std::vector<Candidate> all;
    for (size_t i = 0; i < std::min(max_sharded_columns, added.size()); ++i) {
      if (i == 0 || helps(added[i].candidate)) all.push_back(best_sharding(*added[i].column, added[i].candidate));
    }
    std::ranges::stable_sort(added, {}, [&](const Added& each) { return rank(each.candidate); });
    std::erase_if(added, [](const Added& each) { return each.candidate.definition.empty(); });
    for (size_t i = 0; i < std::min(max_added_columns, added.size()); ++i) all.push_back(added[i].candidate);
    all.push_back(evaluate(divide(Candidate::Kind::time_bucket, nullptr)));
    std::ranges::stable_sort(all, {}, [&](const Candidate& each) { return rank(each); });
    for (Candidate& each : all) each.helps = standing(each) != Standing::useless;
    all.front().recommended = standing(all.front()) == Standing::cures;
    return all;
  }

  std::string verdict(const Candidate& best) const {
    switch (standing(best)) {
      case Standing::cures:
        return fmt::format("{}: the busiest partition falls to {} of the ceiling.", best.summary,
                           percent(best.utilisation));
      case Standing::relieves:
        return fmt::format("No key tried ends the throttling. The best leaves a partition at {} of the ceiling.",
                           percent(best.utilisation));
      case Standing::splits_rows:
        return "No key change helps while keeping the same rows: these writes replace one another, so merge them "
               "before writing. If each is meant to be a row of its own, the first key below does that.";
      default:
        break;
    }
    if (hottest_.demand.reads.peak * 2 > static_cast<double>(rules_.ceiling[1])) {
      return "No key change helps: the reads ask for one row or for the whole key, and would still meet on a "
             "partition. Cache them, or read at half the cost with eventual consistency.";
    }
    return "No key change helps: no column tried differs enough within the busiest second. Merge or pace the writes, "
           "or add a column that does differ, such as an id.";
  }

 private:
  enum class Standing { cures, relieves, splits_rows, useless };

  bool helps(const Candidate& candidate) const {
    return candidate.utilisation <= useful_share * hottest_.utilisation ||
           (candidate.utilisation <= 1 && hottest_.utilisation > 1);
  }

  Standing standing(const Candidate& candidate) const {
    // A bucket lowers a peak only by the luck of cutting through it.
    if (candidate.kind == Candidate::Kind::time_bucket || !helps(candidate)) return Standing::useless;
    if (candidate.splits_rows) return Standing::splits_rows;
    return candidate.utilisation <= 1 ? Standing::cures : Standing::relieves;
  }

  std::tuple<Standing, double, uint32_t, double> rank(const Candidate& candidate) const {
    const uint32_t queries = candidate.queries_per_key_read.value_or(2 * max_queries) +
                             candidate.queries_per_row_read.value_or(2 * max_queries);
    return {standing(candidate), std::max(candidate.utilisation, rules_.target_utilisation), queries,
            candidate.utilisation};
  }

  Division divide(Candidate::Kind kind, const ColumnTrace* column, uint32_t shards = 0) const {
    Division division{
        .change = {.kind = kind, .shards = shards}, .column = column, .bucket = bucket_seconds * rules_.second};
    if (column != nullptr) {
      division.change.column = column->name;
      division.change.value_bytes = divide_up(column->write_bytes, std::max<uint64_t>(1, traffic_.writes));
    }
    return division;
  }

  /// Hashing is never quite even, so the number of shards that arithmetic gives is only the first to try.
  Candidate best_sharding(const ColumnTrace& column, const Candidate& unsharded) {
    const double aim = unsharded.utilisation <= rules_.target_utilisation ? rules_.target_utilisation : 1;
    Candidate latest =
        evaluate(divide(Candidate::Kind::calculated_shard, &column, replayable(hottest_.suggested_shards)));
    Candidate best = latest;
    for (int i = 1; i < max_shard_attempts && best.utilisation > aim && unsharded.utilisation <= aim; ++i) {
      const uint32_t more = std::max(latest.shards + 1, shards_needed(latest.utilisation * latest.shards, aim));
      latest = evaluate(divide(Candidate::Kind::calculated_shard, &column, replayable(more)));
      if (latest.utilisation < best.utilisation) best = latest;
    }
    return best;
  }

  Tally replay_key(Run run, const Division& division, uint64_t added_bytes) {
    // A key's rows lie far apart. Looking them all up first lets the cache misses overlap.
    part_of_event_.resize(run.size());
    std::ranges::transform(run, part_of_event_.begin(), [&](const Event& event) { return division.part(event); });
    uint32_t parts = 0;
    for (const auto& [event, part] : std::views::zip(run, part_of_event_)) {
      if (part != ColumnTrace::unknown) {
        aimed_.offer(event.time, part, rules_.cost(event, added_bytes));
      } else {
        if (parts == 0) parts = division.count_parts(run);
        scattered_.offer(event.time, 0, rules_.cost(event, added_bytes, parts));
      }
    }
    // At worst, the reads that go to every part peak together with those of the busiest part.
    Tally tally = aimed_.take();
    const Tally scattered = scattered_.take();
    const int64_t together = tally.peak[1] + scattered.peak[1];
    tally.merge(scattered);
    tally.peak[1] = together;
    return tally;
  }

  Tally replay_all(const Division& division, uint64_t added_bytes) {
    Tally all = replay_key(replay_.run(replay_.hottest_key()), division, added_bytes);
    // A request grows by no more than this, so a key far enough below both peaks cannot matter.
    const auto growth = static_cast<double>(rules_.is_stream ? 1 + added_bytes : 2 * (1 + write_units(added_bytes)));
    const bool uses_both_lanes = rules_.is_stream || traffic_.writes < traffic_.rows;
    for (uint32_t key = 0; key < replay_.key_count(); ++key) {
      const double lowest_peak = std::min(
          {1.0, rules_.utilisation({all.peak[0], 0}), uses_both_lanes ? rules_.utilisation({0, all.peak[1]}) : 1.0});
      if (key == replay_.hottest_key() || replay_.utilisation(key) * growth < lowest_peak) continue;
      all.merge(replay_key(replay_.run(key), division, added_bytes));
    }
    return all;
  }

  /// Whether writes to one row carry different values of the column, judged on the hottest key's first writes.
  bool splits_rows(const ColumnTrace& column) const {
    constexpr size_t sample = 100'000;
    if (!layout_.overwrites) return false;
    std::unordered_map<uint32_t, uint32_t> value_of_row;
    size_t writes = 0;
    size_t moved = 0;
    for (const Event& event : replay_.run(replay_.hottest_key())) {
      const uint32_t row = traffic_.sort_keys[event.row];
      if (event.is_read || row == ColumnTrace::unknown) continue;
      const uint32_t value = column.residues[event.row];
      if (value_of_row.try_emplace(row, value).first->second != value) ++moved;
      if (++writes == sample) break;
    }
    return moved * 1000 > writes;  // Fewer may be rows whose hashes collide.
  }

  Candidate evaluate(const Division& division) {
    const Change& change = division.change;
    Redesign design = store_.redesign(layout_, change).value_or(Redesign{});
    const Tally tally = replay_all(division, design.added_bytes);
    Candidate candidate{.kind = change.kind,
                        .column = change.column,
                        .shards = change.shards,
                        .partition_key = std::move(design.partition_key),
                        .demand = rules_.demand({.peak = tally.peak,
                                                 .peak_at = tally.peak_at,
                                                 .throttled = tally.throttled,
                                                 .throttled_requests = tally.throttled_requests}),
                        .utilisation = rules_.utilisation(tally.peak),
                        .definition = std::move(design.definition)};
    if (const uint32_t parts = division.count_parts(replay_.run(replay_.hottest_key())); parts <= max_queries) {
      candidate.queries_per_key_read = parts;
    }
    const bool in_sort_key =
        division.column != nullptr && std::ranges::contains(layout_.sort_key, division.column->column);
    candidate.queries_per_row_read = in_sort_key ? 1 : candidate.queries_per_key_read;
    candidate.splits_rows = division.column != nullptr && !in_sort_key && splits_rows(*division.column);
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
    if (rules_.is_stream) {
      candidate.caveat = fmt::format("Records stay in order only if they have the same key and the same {}.", column);
      return;
    }
    candidate.caveat = sharded
                           ? "The number of write shards is part of the stored format: changing it hides existing rows."
                           : fmt::format("A read must know every value of {} that it wants.", column);
    if (candidate.splits_rows) {
      candidate.caveat += " Writes that replace one another today would become separate rows.";
    } else if (!in_sort_key && layout_.overwrites) {
      candidate.caveat += fmt::format(" A row's {} must never change.", column);
    }
    if (std::ranges::any_of(store_.columns, &cql::Column::is_static)) {
      candidate.caveat += " Static columns would be kept apart in each new partition.";
    }
  }

  const Store& store_;
  const Layout& layout_;
  const Traffic& traffic_;
  const Replay& replay_;
  const Rules& rules_;
  const Partition& hottest_;
  Meter aimed_{rules_};
  Meter scattered_{rules_};
  std::vector<uint32_t> part_of_event_;
};

}  // namespace

void advise(const Store& store, const Layout& layout, const Traffic& traffic, const Replay& replay, const Rules& rules,
            Distribution& distribution) {
  if (distribution.hot_partitions.empty()) {
    distribution.verdict = "No row has this key.";
    return;
  }
  const Partition& hottest = distribution.hot_partitions.front();
  if (hottest.suggested_shards == 1) {
    distribution.verdict = fmt::format("No change is needed: the busiest partition peaks at {} of the ceiling.",
                                       percent(hottest.utilisation));
    return;
  }
  Search search(store, layout, traffic, replay, rules, hottest);
  distribution.candidates = search.candidates();
  distribution.verdict = search.verdict(distribution.candidates.front());
}

}  // namespace tailrace::keys
