// What a worker knows about itself. Readers and handlers note each step in a HeldShard. The Watchdog judges those notes
// and publishes a Snapshot for the probes and Prometheus, and each shard's figures also go to CloudWatch.
#pragma once

#include "consumer/monitoring/held_shard.hpp"
#include "fleet/shard_allocator.hpp"

namespace tailrace::consumer {

/// Once a second, checks every shard, judges the worker's health and publishes its snapshot.
class Watchdog {
 public:
  struct Subject {
    const std::string& application;
    const std::string& worker_id;
    const HeldShards& shards;
    fleet::ShardAllocator& allocator;
    const source::Catalog& catalog;
    const aws::Client& dynamodb;
    const MetricSource& more_metrics;
    PublishedSnapshot& published;
  };

  Watchdog(const Context& context, const Subject& subject) : context_(context), subject_(subject) {}

  Task<> run();
  void enter(Snapshot::Phase phase);
  /// Tells the fleet whether this worker takes further leases.
  void decide_on_leases();

 private:
  void check(HeldShard& shard);
  void judge(Snapshot& snapshot) const;
  std::vector<Metric> collect_metrics();
  void publish();

  const Context& context_;
  Subject subject_;
  Snapshot::Phase phase_ = Snapshot::Phase::starting;
  Instant refuse_leases_until_ = Instant::min();
  bool metrics_failing_ = false;
};

}  // namespace tailrace::consumer
