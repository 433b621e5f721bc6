#pragma once

#include "consumer/shared.hpp"

namespace tailrace::consumer {

/// Once a second, checks every shard, judges the worker's health and posts its snapshot.
class Watchdog {
 public:
  struct Subject {
    const std::string& application;
    const std::string& worker_id;
    Shared& shared;
    fleet::ShardAllocator& source;
    const aws::Client& kinesis;
    const aws::Client& dynamodb;
    const MetricSource& more_metrics;
  };

  Watchdog(const Subject& subject, PublishedSnapshot& published)
      : subject_(subject), shared_(subject.shared), published_(published) {}

  Task<> run();
  void enter(Snapshot::Phase phase);
  void set_pauses(Pauses pauses);

 private:
  void decide_on_leases();
  void judge(Snapshot& snapshot) const;
  std::vector<Metric> collect_metrics();
  void post();

  Subject subject_;
  Shared& shared_;
  PublishedSnapshot& published_;
  Snapshot::Phase phase_ = Snapshot::Phase::starting;
  Instant refuse_leases_until_ = Instant::min();
  bool metrics_failing_ = false;
};

}  // namespace tailrace::consumer
