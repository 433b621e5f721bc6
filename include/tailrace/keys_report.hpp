#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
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

/// For a table with its indexes, if the traffic goes on for 730 hours. In the currency of `Report::prices`.
struct MonthlyCost {
  double on_demand = 0;
  double provisioned = 0;  ///< For the peak, all month.
  /// It is a part of both. Empty if the table's size is unknown.
  std::optional<double> storage{};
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
  /// With this change alone. Only for one that helps a table or an index.
  std::optional<MonthlyCost> cost{};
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

/// The items under one key, or one item.
struct StoredItems {
  std::vector<std::string> key;
  uint64_t items = 0;
  uint64_t bytes = 0;  ///< For a table, with the entries of its local indexes.
};

/// How one key spreads what the table holds.
struct Contents {
  uint64_t items = 0;
  uint64_t bytes = 0;
  uint64_t partitions = 0;
  double largest_share = 0;  ///< Of the bytes.
  double gini = 0;           ///< Of bytes per partition.
  /// The writes a second to the table that take a partition to its ceiling, if they are spread evenly over the items.
  double writes_at_ceiling = 0;
  /// At most 50 partitions, with a mean of at least 10 items.
  bool has_few_values = false;
  /// The `Options::top` largest partitions, the largest first.
  std::vector<StoredItems> largest{};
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
  /// Of this key alone. `Report::verdict` is the one to act on.
  std::string verdict;
  /// Only if the input had the table's items.
  std::optional<Contents> contents{};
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
  std::string first_file{};  ///< Empty unless it came from `Advisor::read_place`.
};

/// Every recommended change, made together.
struct Design {
  std::vector<std::string> steps;
  /// A `CREATE TABLE`, or the JSON of a CreateTable request with the keys, indexes and capacity. Empty for a stream.
  std::string schema{};
  /// The words to give `tailrace consume` after its `--to`. Empty for a stream.
  std::vector<std::string> sink_flags{};
  /// For each key with write shards, a function that gives a value's shard. It needs only the standard library.
  std::string python{};
  std::optional<MonthlyCost> cost{};
};

/// Where a report's rates come from.
enum class Rates {
  measured,
  assumed,  ///< From `Options::writes_per_second` and `reads_per_second`. Times and heat then mean nothing.
  none,     ///< The input was only items, so see `Distribution::contents`.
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

  Rates rates = Rates::measured;
  /// For the table and its indexes together, or for a stream's keys and shards.
  std::string verdict{};
  /// Empty if nothing needs to change, or no change helps.
  std::optional<Design> recommended{};
  /// Today's, in the form of `Design::schema`.
  std::string schema{};
  /// Of today's design. Empty for a stream, and without rates.
  std::optional<MonthlyCost> cost{};
  std::vector<std::pair<std::string, double>> prices{};

  /// Items of at least 80% of the limit on their size, and the `Options::top` largest of them.
  uint64_t items_near_limit = 0;
  std::vector<StoredItems> largest_items{};
  /// What in the table's items is a hazard: those, item collections near 10 GB, and keys with few values.
  std::vector<std::string> warnings{};

  /// Whether anything would be throttled by a partition or by the schema's capacity, is over a quota, has a warning, or
  /// was not seen.
  bool has_problem() const;
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);
/// One page that needs no script and no other file.
std::string to_html(const Report& report);

}  // namespace tailrace::keys
