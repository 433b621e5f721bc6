#include "advisor/advice/key_parts.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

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

KeyChange change_of(const Candidate& candidate, size_t key_schema, const Traffic& traffic) {
  const auto column = std::ranges::find(traffic.candidate_columns, candidate.column, &CandidateColumn::name);
  return {candidate.kind, candidate.kind == Candidate::Kind::time_bucket ? nullptr : &*column, candidate.shards,
          key_schema, traffic.logs[key_schema].mean_key_bytes()};
}

}  // namespace tailrace::keys
