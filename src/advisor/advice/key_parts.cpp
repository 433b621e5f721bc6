#include "advisor/advice/key_parts.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "advisor/sink_layout.hpp"

namespace tailrace::keys {

KeyParts::KeyParts(const TargetModel& model, const KeyChange& change, const ReplayRules& rules)
    : change_(change),
      is_in_sort_key_(change.column != nullptr &&
                      std::ranges::contains(model.key_schemas[change.key_schema].sort_key, change.column->slot)),
      bucket_micros_(60 * rules.second) {}

uint32_t KeyParts::count(std::span<const Request> requests) const {
  if (change_.kind == Candidate::Kind::calculated_shard) return change_.shards;
  std::unordered_set<uint32_t> parts;
  std::array<uint32_t, 1024> recent{};  // Spares most look-ups.
  recent.fill(CandidateColumn::unknown);
  for (const Request& request : requests) {
    const uint32_t part =
        request.gives_only_key && change_.column != nullptr ? change_.column->hashes[request.row] : part_of(request);
    if (part != CandidateColumn::unknown && std::exchange(recent[part % recent.size()], part) != part)
      parts.insert(part);
    if (parts.size() > max_counted) break;
  }
  return std::max(1U, static_cast<uint32_t>(parts.size()));
}

std::optional<size_t> holder_of_shards(const TargetModel& model, const Options& options) {
  const std::optional<size_t> column = sharded_column(model, options);
  for (size_t i = 0; column && i < model.key_schemas.size(); ++i) {
    if (std::ranges::contains(model.key_schemas[i].partition_key, *column)) return i;
  }
  return std::nullopt;
}

KeyChange blank_change(const TargetModel& model, const Options& options, size_t key_schema, const Traffic& traffic) {
  const std::vector<size_t>& key = model.key_schemas[key_schema].partition_key;
  const std::string& name = model.columns[key.back()].name;
  const SinkSources sources = sink_sources(options);
  const std::optional<size_t> sharded = sharded_column(model, options);
  return {.key_schema = key_schema,
          .mean_key_bytes = traffic.logs[key_schema].mean_key_bytes(),
          .reshards = sharded && std::ranges::contains(key, *sharded),
          .sharded_column = sharded.value_or(0),
          .drops_old_key = key_schema == 0 && is_via_sink(options) && sources.contains(name) &&
                           sources.at(name) != name && !model.is_global_index_key(key.back())};
}

KeyChange change_of(const Candidate& candidate, KeyChange blank, const Traffic& traffic) {
  blank.kind = candidate.kind;
  blank.shards = candidate.shards;
  if (candidate.kind != Candidate::Kind::time_bucket)
    blank.column = &*std::ranges::find(traffic.candidate_columns, candidate.column, &CandidateColumn::name);
  return blank;
}

}  // namespace tailrace::keys
