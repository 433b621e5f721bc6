#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::consumer {

/// What one shard's reader and handler tell CloudWatch, under Java's names.
class ShardMetrics {
 public:
  ShardMetrics(cloudwatch::Metrics& metrics, const fleet::Lease& lease);

  const cloudwatch::Scope& of_shard() const { return of_shard_; }
  const cloudwatch::Scope& of_stream() const { return of_stream_; }
  void note_lag(Duration lag) const;
  /// One attempt at a batch, or a read that left nothing to deliver. One that failed has processed nothing.
  void note_task(bool succeeded, Instant started, size_t records = 0, size_t bytes = 0) const;
  /// `what` is the name of one of Processor's calls.
  void note_call(std::string_view what, Duration time) const;

 private:
  cloudwatch::Metrics& metrics_;
  cloudwatch::Scope of_shard_;
  cloudwatch::Scope of_stream_;
  cloudwatch::Scope of_application_;
};

}  // namespace tailrace::consumer
