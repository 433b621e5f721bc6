// The options and reports of the ItemStore's jobs, which go over a whole table.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "tailrace/item_requests.hpp"

namespace tailrace {

struct AttributeSize {
  std::string name;
  /// With the name.
  size_t bytes = 0;
};

/// Why the collector leaves a part that no item in the table refers to, whatever the grace.
enum class SpareReason {
  recovery_window,  ///< Point-in-time recovery can bring its item back.
  backup,           ///< One of DynamoDB's own backups may hold its item.
  aws_backup,       ///< A recovery point of AWS Backup may.
  change_stream,    ///< Its item may be in the table's DynamoDB stream, or in a Kinesis stream that the table feeds.
  copy,             ///< Another table in the account and region refers to it.
  earlier_table,    ///< It is older than the table, which may still be being refilled.
  other_region,     ///< Chunks that were written in another region of a global table, and are collected only there.
  unknown_region,   ///< Chunks that may have been replicated, and name no region that the table is in.
};

struct GarbageOptions {
  /// If false, only counts.
  bool remove = false;
  /// Spares writes that began less than this long ago. An older one that is still running fails, and loses nothing.
  /// An unused part is marked by one run, and removed by a run at least this much later. Zero removes it at once,
  /// unless there is a `SpareReason`.
  std::chrono::seconds grace = std::chrono::hours(1);
  double read_units_per_second = 1000;
  /// Reasons that spare nothing, and are not looked into. `other_region` cannot be among them.
  std::vector<SpareReason> ignored{};
  /// The table has been deleted, and its objects are to be collected. Refused if it exists.
  bool table_is_deleted = false;
  /// Ends the run with `Errc::unavailable`. It can be run again.
  std::stop_token stop{};
};

struct SparedParts {
  SpareReason reason = SpareReason::backup;
  /// One part may be counted under several reasons.
  uint64_t parts = 0;
  /// The collector could not find out whether the reason applies.
  bool unknown = false;
  /// For people to read.
  std::string detail{};
};

/// What removing objects frees. A bucket that keeps versions keeps a removed object as an old version, and the
/// collector never deletes those. A figure is missing if S3 would not tell it.
struct BucketSpace {
  enum class Versioning { off, enabled, suspended, unknown };

  /// Where the table's objects are, as an `s3://` URL. Empty without a bucket.
  std::string folder{};
  Versioning versioning = Versioning::off;
  /// The size of the objects that are removed.
  uint64_t object_bytes = 0;
  std::optional<uint64_t> freed_bytes = 0;
  /// All that the folder holds in old versions once they are removed, with those of earlier runs.
  std::optional<uint64_t> old_version_bytes = 0;
  /// The call that failed, if a figure is missing.
  std::string failure{};
};

/// What was removed, or would be.
struct GarbageReport {
  uint64_t unfinished_writes = 0;
  uint64_t chunks = 0;
  uint64_t objects = 0;
  uint64_t uploads = 0;
  /// Parts that no item refers to, but that the grace still spares. A part is one value's chunks, or its object.
  uint64_t parts_in_grace = 0;
  std::vector<SparedParts> spared{};
  /// Items whose chunks would have expired before them, and are given the item's TTL.
  uint64_t mended_items = 0;
  BucketSpace space{};
};

struct AuditOptions {
  double read_units_per_second = 100;
  /// Called after each page with the number of items so far, on the thread that called `audit`.
  std::function<void(uint64_t items)> progress{};
  /// Ends the scan with `Errc::unavailable`, after the page that it is reading.
  std::stop_token stop{};
};

struct AuditReport {
  /// The items that are larger than those of the band before.
  struct Band {
    size_t up_to_bytes = 0;
    uint64_t items = 0;
  };
  struct LargeItem {
    Item key;
    size_t bytes = 0;
    AttributeSize largest_attribute{};
  };
  /// An item that cannot be read whole, or will not be.
  struct Problem {
    enum class Kind {
      missing_object,
      missing_chunk,
      chunks_expire_early,  ///< Another client has extended the item's TTL. `collect_garbage` mends that.
      wrong_digest,         ///< A value is not what was written.
      unchecked,            ///< A call failed, or the manifest cannot be read.
    };
    Item key;
    /// Empty if it is about the whole item.
    std::string attribute{};
    Kind kind = Kind::unchecked;
    /// For people to read.
    std::string detail{};
  };
  /// For writing or reading every item once.
  struct Cost {
    uint64_t bytes = 0;
    uint64_t write_units = 0;
    uint64_t read_units = 0;
  };

  uint64_t items = 0;
  std::vector<Band> distribution{};
  /// How many items are above `warning_share`, and the largest 20 of them.
  uint64_t near_limit = 0;
  std::vector<LargeItem> largest{};
  Cost now{};
  /// An estimate, with each attribute compressed that would gain by it.
  Cost compressed{};
  /// The attributes that gain most by it, up to ten.
  std::vector<std::string> compressible{};
  std::vector<Problem> problems{};
};

/// How a job scans the table.
struct ScanOptions {
  /// By default 1,000 and 500, or half of the table's own limit if that is less. Indexes' writes count too.
  std::optional<double> read_units_per_second{};
  std::optional<double> write_units_per_second{};
  /// Scanned side by side. From 1 to 64.
  int segments = 1;
  /// Called after each page with the number of items so far, on the thread that began the job.
  std::function<void(uint64_t items)> progress{};
  /// Ends the job with `Errc::unavailable`, once the items that it is working on are done.
  std::stop_token stop{};
};

/// In US dollars, or any one currency. The defaults are the on-demand list prices of us-east-1 since November 2024.
struct ItemPrices {
  double million_write_units = 0.625;
  double million_read_units = 0.125;
  double table_gb_month = 0.25;
  double bucket_gb_month = 0.023;
  double million_object_puts = 5;
  double million_object_gets = 0.4;
};

/// What some items take, and what it takes to write or read each of them once. Indexes are not counted.
struct ItemCosts {
  uint64_t table_bytes = 0;
  uint64_t object_bytes = 0;
  uint64_t write_units = 0;
  /// For strongly consistent reads.
  uint64_t read_units = 0;
  uint64_t objects = 0;

  double storage_per_month(const ItemPrices& prices) const;
  double writing_once(const ItemPrices& prices) const;
  double reading_once(const ItemPrices& prices) const;
};

struct RewriteOptions {
  enum class Goal {
    forms,    ///< Each item as the store's options would have it put.
    inlined,  ///< Each item that fits as an ordinary item. The others stay as they are.
    adopted,  ///< Each object that belongs to another table, key or bucket is copied to one of the item's own.
  };

  Goal goal = Goal::forms;
  /// If false, only plans.
  bool apply = false;
  /// Needed for a global table: no client writes in another region meanwhile. Such a write could be lost.
  bool writers_are_local = false;
  /// Keeps the job's place, so that a run that is interrupted goes on from there. It is removed at the end.
  /// Without one, a second run reads every item again, and writes only those that are left.
  std::string resume_file{};
  ScanOptions scan{};
};

/// What this run changed, or would change.
struct RewriteReport {
  struct Move {
    std::string attribute;
    ItemForm form = ItemForm::inlined;
    uint64_t items = 0;
  };

  uint64_t items = 0;
  uint64_t changed = 0;
  /// With `Goal::inlined`: items that are not ordinary, and cannot be.
  uint64_t too_large = 0;
  /// It went on from the place in `resume_file`.
  bool resumed = false;
  /// Of the items that change.
  ItemCosts before{};
  ItemCosts after{};
  /// The write units that changing them takes, as an estimate.
  uint64_t write_units = 0;
  /// The forms that attributes get, by name. Only the first 100 names are listed.
  std::vector<Move> moves{};
  /// Items that are left as they are, because they could not be read or written.
  std::vector<AuditReport::Problem> problems{};
};

struct VerifyReport {
  uint64_t items = 0;
  /// The attributes that are not inline, and their size.
  uint64_t values = 0;
  uint64_t bytes = 0;
  std::vector<AuditReport::Problem> problems{};
};

struct ImportOptions {
  /// Of items that stand by themselves. What DynamoDB or the AWS CLI has wrapped is always read as typed.
  JsonStyle style = JsonStyle::plain;
  ItemCondition condition{};
  /// Writes as `write_batch` does, which is much faster. It allows no condition.
  bool batch = false;
  /// Called after each item that is written by itself.
  std::function<void(const WriteReport&)> on_put{};
  /// Called with the number of items written so far.
  std::function<void(uint64_t items)> progress{};
  std::stop_token stop{};
};

}  // namespace tailrace
