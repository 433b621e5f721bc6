#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "consumer/delivery/delivery.hpp"
#include "tailrace/sink.hpp"

namespace tailrace::sinks {

/// Records of one shard that are finished together.
struct Parcel {
  using Blame = consumer::Findings::Blame;

  /// Once it is not, a write could land on top of the next holder's newer ones.
  bool is_held(Instant now) const { return !held_until || now < held_until->load(); }

  ShardInfo shard;
  std::span<const Record> records;
  /// Keeps the records valid.
  std::shared_ptr<const void> owner{};
  /// The shard's. Records from elsewhere have neither.
  std::optional<kinesis::HashRange> hash_range{};
  std::shared_ptr<const std::atomic<Instant>> held_until{};
  /// Orders those of them that have no arrival time.
  WallTime submitted_at{};
  /// How the records before these have fared.
  consumer::FailureBalance balance{};
  /// For whoever decides about the checkpoint.
  std::shared_ptr<consumer::SharedFindings> findings = std::make_shared<consumer::SharedFindings>();
  /// False for a stream in `AUTO` mode.
  bool distributes_by_key = true;

  size_t dead_letters = 0;
  /// Set if it fails for its records.
  std::optional<Blame> blame{};
  size_t writes_left = 0;
  /// Once it is set, nothing more of the parcel is sent.
  std::optional<Result<>> outcome{};
  std::move_only_function<void(const Result<>&)> on_outcome{};
};

struct Source {
  std::shared_ptr<Parcel> parcel;
  const Record* record = nullptr;
  /// A random number that stays the same through every attempt.
  uint32_t dice = 0;
};

/// Where a record is going, and what it will cost. Only this is kept while it waits: it is converted again when its
/// turn comes, so that a backlog takes little memory beyond the records themselves.
struct Route {
  /// As people would write it.
  std::string partition;
  /// Within a partition, records that agree in this are written one at a time, in order.
  std::string sequence;
  /// A record makes the one before it in its sequence needless if they agree in this too.
  std::string coverage{};
  uint32_t units = 1;
  /// Whether it may share a request with others.
  bool batchable = false;
};

/// A table that records are written to. If `router` or `write` throws `Errc::invalid_argument`, the set-up is wrong and
/// the run ends. Whatever else they throw is waited out, and no record is skipped or dead-lettered for it.
class Destination {
 public:
  /// For another thread, so it owns what it touches. Throws if the record can never be stored.
  using Router = std::function<Route(const Source&)>;

  struct Traits {
    /// For messages and metrics.
    std::string table;
    size_t max_requests = 1;
    size_t max_batch = 1;
  };

  virtual ~Destination() = default;

  virtual Traits traits() const = 0;
  /// Throws unless the table exists and suits the options.
  virtual Task<Router> router() = 0;
  /// One request, which is safe to repeat. Returns the units that each record took, or else why the table will never
  /// take one of them. Throws if the records are not at fault.
  virtual Task<Result<std::vector<uint32_t>>> write(std::vector<Source> sources) = 0;
  /// Fills in the capacity that has been used.
  virtual void add_usage(SinkStats& stats) = 0;
};

}  // namespace tailrace::sinks
