#pragma once

#include <string>

#include "aws/cloudwatch/metrics.hpp"
#include "base/failures.hpp"
#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "fleet/store/tables.hpp"
#include "fleet/streams.hpp"

namespace tailrace::fleet {

/// What every procedure of one worker shares.
struct Context {
  Runtime& runtime;
  const Logger& log;
  const Settings& settings;
  const std::string& worker_id;
  Streams& streams;
  Tables& tables;
  cloudwatch::Metrics& metrics;

  WallTime service_time() const { return streams.service_time(); }
};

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
inline Task<bool> create_lease(const Context& context, const cloudwatch::Scope& scope, Lease lease) {
  const cloudwatch::Scope detail = scope.detailed();
  const bool created = co_await detail.measure("CreateLease.", context.tables.leases().create(lease));
  const Position& start = lease.checkpoint;
  detail.count("CreateLease_" + (start.is_sentinel() ? start.sequence_number() : "SEQUENCE_NUMBER") + ".Success", 1);
  co_return created;
}

/// Whether a fatal error from a source should hold up only its own stream, so that the others go on.
inline bool spares_other_streams(const Streams& streams, const Error& error) {
  return streams.many() && is_fatal(error) && error.code() != Errc::internal;
}

/// Runs one step of a loop that will come round again, and returns whether it succeeded.
inline Task<bool> try_step(const Logger& log, std::string_view what, Task<> step) {
  const Result<> result = co_await attempt(std::move(step));
  if (result) co_return true;
  if (is_fatal(result.error())) throw result.error();
  log.warning("could not {}: {}", what, result.error().what());
  co_return false;
}

}  // namespace tailrace::fleet
