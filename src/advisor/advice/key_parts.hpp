#pragma once

#include <span>

#include "advisor/load_meter.hpp"
#include "advisor/target_model.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// A replay leaves the requests in the order of their keys, so this divides them into today's partitions.
inline constexpr auto have_same_key = [](const Request& a, const Request& b) { return a.key == b.key; };

/// How a change divides each of today's partitions into parts.
class KeyParts {
 public:
  static constexpr uint32_t max_counted = 10'000;

  KeyParts(const TargetModel& model, const KeyChange& change, const ReplayRules& rules);

  /// Whether the column is in the sort key, so that whoever reads one row knows it.
  bool is_in_sort_key() const { return is_in_sort_key_; }
  /// `CandidateColumn::unknown` for a request that does not give the column, and so must go to every part.
  uint32_t part_of(const Request& request) const {
    if (change_.kind == Candidate::Kind::time_bucket)
      return static_cast<uint32_t>(request.time / bucket_micros_) % CandidateColumn::modulus;
    if (request.gives_only_key && !is_in_sort_key_) return CandidateColumn::unknown;
    const uint32_t hash = change_.column->hashes[request.row];
    return hash == CandidateColumn::unknown || change_.shards == 0 ? hash : hash % change_.shards;
  }
  /// Of one key's requests. Stops counting once above `max_counted`.
  uint32_t count(std::span<const Request> requests) const;

 private:
  KeyChange change_;
  bool is_in_sort_key_;
  int64_t bucket_micros_;
};

/// The first of the model's key schemas whose partition key has the sink's write shards. Any other follows it.
std::optional<size_t> holder_of_shards(const TargetModel& model, const Options& options);

/// What all the changes to one of the model's key schemas have in common.
KeyChange blank_change(const TargetModel& model, const Options& options, size_t key_schema, const Traffic& traffic);

/// The change that a candidate stands for.
KeyChange change_of(const Candidate& candidate, KeyChange blank, const Traffic& traffic);

}  // namespace tailrace::keys
