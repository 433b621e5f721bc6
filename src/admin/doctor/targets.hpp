// The kinds of resource that a permission can be on, and their ARNs for one job.
#pragma once

#include "admin/doctor/job.hpp"
#include "admin/doctor/survey.hpp"

namespace tailrace::doctor {

/// One thing that a job touches. It points into the survey, at what it is or belongs to.
struct Resource {
  std::vector<std::string> arns;
  /// A statement's `Condition`, as JSON. Empty if there is none.
  std::string condition{};
  const StreamSurvey* stream = nullptr;
  const TableSurvey* table = nullptr;
  const BucketSurvey* bucket = nullptr;
};

using Resources = std::vector<Resource>;

struct Target {
  /// For the manual.
  std::string_view text;
  /// None if the job has no such thing. Null for what only other commands touch.
  Resources (*find)(const Job&, const Survey&) = nullptr;
};

namespace on {

extern const Target stream;
extern const Target stream_key;
extern const Target consumer;
extern const Target consumer_by_name;
extern const Target lease_table;
extern const Target owner_index;
extern const Target coordinator_table;
extern const Target metrics_table;
extern const Target old_tables;
extern const Target usual_coordinator_table;
extern const Target tables_in_use;
extern const Target table_keys;
extern const Target metrics_namespace;
extern const Target sink_table;
extern const Target sink_table_key;
extern const Target sink_objects;
extern const Target sink_bucket_key;
extern const Target dead_letter_objects;
extern const Target dead_letter_bucket_key;
extern const Target system_keyspaces;
extern const Target keyspaces_table;
extern const Target keyspaces_replicas;
extern const Target keyspaces_key;

}  // namespace on

/// Begins the name of the consumer that a plain reader registers.
inline constexpr std::string_view temporary_consumer_prefix = "tailrace-temporary-";

}  // namespace tailrace::doctor
