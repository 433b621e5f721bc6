// KCL's CloudWatch metrics about a single lease.
#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "fleet/store/lease_store.hpp"

namespace tailrace::fleet {

/// As in KCL, `StreamId` is there only in the multi-stream format.
inline cloudwatch::Dimensions stream_dimensions(const Lease& lease) {
  return lease.stream_id().empty() ? cloudwatch::Dimensions() : cloudwatch::Dimensions{{"StreamId", lease.stream_id()}};
}

inline cloudwatch::Dimensions shard_dimensions(const Lease& lease) {
  cloudwatch::Dimensions dimensions = stream_dimensions(lease);
  dimensions["ShardId"] = lease.shard_id();
  return dimensions;
}

/// Creates the lease unless it exists, and records that in `scope`.
inline Task<WriteOutcome> create_and_measure(LeaseStore& store, const cloudwatch::Scope& scope, Lease lease) {
  const cloudwatch::Scope detail = scope.detailed();
  const WriteOutcome outcome = co_await detail.measure("CreateLease.", store.create(lease));
  const Position& start = lease.checkpoint;
  detail.count("CreateLease_" + (start.is_sentinel() ? start.sequence_number() : "SEQUENCE_NUMBER") + ".Success", 1);
  co_return outcome;
}

}  // namespace tailrace::fleet
