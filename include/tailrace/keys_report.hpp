#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/requirements.hpp"

/// What the partition-key advisor finds. Rates are per second of the replay, after any speed-up; times are those of
/// the traffic. A peak is the most in any window of one second, wherever that window starts.
namespace tailrace::keys {

using Time = std::chrono::sys_time<std::chrono::microseconds>;

enum class Service { keyspaces, dynamodb, kinesis };

/// One kind of demand on a partition or a table.
struct Load {
  double peak = 0;
  Time peak_at;  ///< The request that completed the earliest such second.
  double total = 0;
  double throttled = 0;  ///< The part of `total` that the partition ceiling would refuse.
};

struct Demand {
  Load writes;  ///< Write units; for a stream, records.
  Load reads;   ///< Read units; tables only.
  Load bytes;   ///< Streams only.
  uint64_t requests = 0;
  uint64_t throttled_requests = 0;
};

struct Partition {
  std::vector<std::string> key;
  Demand demand;
  double utilisation = 0;  ///< The highest peak as a share of its ceiling. Above 1 the partition is throttled.
  uint32_t suggested_shards = 1;
  std::vector<double> heat;  ///< `utilisation` in equal slices of the time from `Report::start` to `Report::end`.
};

/// Another key, replayed on the same traffic.
struct Candidate {
  enum class Kind { added_column, time_bucket, calculated_shard };

  Kind kind = Kind::added_column;
  std::string column;   ///< What is added, or what the shard is calculated from. Empty for a time bucket.
  uint32_t shards = 0;  ///< Of a calculated shard.
  std::vector<std::string> partition_key;
  Demand demand;  ///< Only the peaks, which are those of the busiest partition, and what is throttled.
  double utilisation = 0;
  /// To read everything under the hottest of today's keys. Empty if that takes more than 10,000.
  std::optional<uint32_t> queries_per_key_read;
  /// To read one row by today's primary key.
  std::optional<uint32_t> queries_per_row_read;
  /// It ends the throttling or takes a tenth off the peak, other than by luck.
  bool helps = false;
  /// Writes that replace one another today would become separate rows.
  bool splits_rows = false;
  bool recommended = false;
  std::string summary;
  std::string caveat;
  std::string definition;  ///< The `CREATE TABLE`, or its like for the service.
};

/// Units per second for a whole table or index.
struct Capacity {
  double mean = 0;
  uint64_t without_burst = 0;  ///< To provision so that every second fits.
  uint64_t with_burst = 0;     ///< To provision if up to 300 s of unused capacity can be spent later.
  double on_demand_units_per_hour = 0;
  bool exceeds_new_on_demand_table = false;
  bool exceeds_default_quota = false;
  /// What the schema provisions, or the most that it lets auto scaling or on-demand give. Empty if it sets no limit.
  std::optional<uint64_t> allowed{};
  /// Even with burst.
  bool exceeds_allowed = false;
};

/// How one key spreads the traffic.
struct Distribution {
  std::string name;
  std::vector<std::string> partition_key;
  Demand demand;  ///< Of all partitions together.
  uint64_t partitions = 0;
  uint64_t partitions_over_ceiling = 0;
  double busiest_share = 0;  ///< Of all requests, the share of the partition that has most.
  double gini = 0;           ///< Of requests per partition: 0 is even, and near 1 a few take all.
  /// The `Options::top` partitions of highest utilisation, hottest first, whether or not they are throttled.
  std::vector<Partition> hot_partitions;
  /// Best first. Empty if every partition is within the target utilisation.
  std::vector<Candidate> candidates;
  std::optional<Capacity> write_capacity, read_capacity;  ///< Tables and indexes only.
  std::string verdict;
};

/// A written row's size, and what one request for it costs.
struct RowSize {
  uint64_t bytes = 0;
  uint64_t write_units = 0;
  double read_units = 0;  ///< At `LOCAL_QUORUM`, or strongly consistent.
  double eventual_read_units = 0;
};

/// Rows that the service would refuse. They still count as load.
struct Violation {
  std::string quota;
  uint64_t limit = 0;
  uint64_t largest = 0;
  uint64_t rows = 0;
  uint64_t first_line = 0;
};

struct Report {
  Service service = Service::keyspaces;
  uint64_t rows = 0;
  uint64_t skipped_rows = 0;
  Time start, end;
  double speedup = 1;
  double write_ceiling = 0, read_ceiling = 0, byte_ceiling = 0;  ///< Of one partition; 0 where there is none.

  RowSize smallest_row, median_row, p99_row, largest_row;
  std::vector<Violation> violations;

  Distribution main;                   ///< The table, or a stream's partition keys.
  std::vector<Distribution> indexes;   ///< DynamoDB's global indexes.
  std::optional<Distribution> shards;  ///< A stream's shards, each with all the keys that hash to it.

  std::vector<std::string> notes;        ///< How the input was understood.
  std::vector<std::string> assumptions;  ///< What is modelled rather than known.
  /// What could not be seen, and could change the verdict.
  std::vector<std::string> blind_spots{};

  /// Whether anything would be throttled by a partition or by the schema's capacity, is over a quota, or was not seen.
  bool has_problem() const;
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);
/// One page that needs no script and no other file.
std::string to_html(const Report& report);

}  // namespace tailrace::keys
