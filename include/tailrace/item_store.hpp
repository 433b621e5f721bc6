#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/item.hpp"
#include "tailrace/log.hpp"

namespace tailrace {

struct AttributeSize {
  std::string name;
  /// With the name.
  size_t bytes = 0;
};

struct ItemSize {
  /// The largest item that DynamoDB takes.
  static constexpr size_t limit = 409'600;

  size_t bytes = 0;
  size_t write_units = 0;
  /// For a strongly consistent read. An eventually consistent one costs half.
  size_t read_units = 0;
  /// Largest first.
  std::vector<AttributeSize> attributes{};
};

/// The size that DynamoDB counts. Throws if DynamoDB would refuse the item whatever its size.
ItemSize measure_item(const Item& item);

/// How an attribute is stored.
enum class ItemForm {
  inlined,      ///< As it is, so that any client can read it, filter on it and test it in a condition.
  compressed,   ///< As a Binary attribute of the same name.
  partitioned,  ///< In items of its own under the same partition key. Needs a String or Binary sort key.
  offloaded,    ///< As an S3 object. Needs a bucket.
};

enum class Compression { gzip, zstd };

struct ItemStoreOptions {
  std::string table{};
  /// Allows offloading to S3.
  std::string bucket{};
  /// Begins the key of each object.
  std::string object_prefix = "tailrace/";
  Compression compression = Compression::gzip;
  /// Fixes the form of attributes, by name. Keys, index keys and the TTL always stay inline.
  std::map<std::string, ItemForm, std::less<>> forms{};
  /// Items above this size are made smaller where that is possible. Lower it if most reads and updates need only the
  /// small attributes, because DynamoDB charges each of them for the whole item.
  size_t target_bytes = ItemSize::limit;
  /// Logs a warning when an item is written with more than this share of the limit.
  double warning_share = 0.8;
  /// The most that one call holds in memory, after decompression. Streaming to and from S3 is not bound by it.
  size_t max_bytes = size_t{256} << 20;
  /// The pace for the parts of one partition key, which all calls share. DynamoDB allows 1,000.
  double partition_write_units_per_second = 900;
  /// Leaves the chunks of replaced and deleted values for `collect_garbage`, so that slow readers can finish. Their
  /// objects are always left, because backups and copies of the table share them, and so are a global table's chunks.
  bool keep_replaced_parts = false;
  AwsOptions aws{};
  /// Runs on the store's own thread, one line at a time, and must not call the store. By default, lines go to stderr.
  LogCallback log{};
};

/// A DynamoDB condition expression, such as `#v = :seen`. A write keeps the attributes that it names inline, and is
/// refused with `Errc::invalid_argument` if the stored item has one of them in another form.
struct ItemCondition {
  std::string expression{};
  /// By placeholder. Without an entry, `#name` stands for the attribute `name`.
  std::map<std::string, std::string, std::less<>> names{};
  Item values{};
};

/// Why an attribute did not stay inline.
struct Placement {
  std::string attribute;
  ItemForm form = ItemForm::inlined;
  /// Before and after compression.
  uint64_t bytes = 0;
  uint64_t stored_bytes = 0;
  /// For people to read.
  std::string reason{};
};

struct WriteReport {
  /// The size of the item under the caller's key.
  size_t item_bytes = 0;
  /// Empty for an ordinary item.
  std::vector<Placement> placements{};
};

/// Totals since the store was made, over the calls of all threads. The units are those that DynamoDB reported.
struct ItemStoreUsage {
  uint64_t dynamodb_requests = 0;
  double read_units = 0;
  double write_units = 0;
  /// Writes above `warning_share`.
  uint64_t items_near_limit = 0;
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
      overwritten,          ///< Another client has changed an attribute that is not inline.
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
  std::vector<Problem> problems{};
};

/// Fills the start of the buffer and returns how many bytes it gave. Zero means the end.
using ByteSource = std::function<size_t(std::span<char> buffer)>;
/// Takes the next piece, which is valid only during the call.
using ByteSink = std::function<void(std::string_view bytes)>;

/// In tailrace/item_json.hpp.
class PackedItem;

/// Keeps items of any size in a DynamoDB table. An item that fits stays an ordinary item. In one that does not, the
/// largest attributes are compressed, and if that is not enough, moved to items of their own or to S3.
///
/// A reader gets one whole version or an Error, and any number of stores may share a table. After `Errc::unavailable` a
/// write may or may not have been applied, and a condition that does not hold is `Errc::condition_failed`. Names that
/// begin with `_tailrace` are reserved.
///
/// Calls block. Any number of threads may call one store at once, and their calls run side by side. Two that overlap on
/// one item are as two from different processes. A ByteSource or ByteSink runs on the thread that passed it, holds up
/// only its own call, and may call the store. What it throws comes out of its call.
///
/// A write whose `stop` is requested sends nothing more, and throws `Errc::unavailable`. Like a crash, it may leave
/// parts for `collect_garbage`.
///
/// The first call starts the store's own thread. It has up to five more, however many call it. They do not survive a
/// `fork`, so a child process needs a store of its own.
class ItemStore {
 public:
  /// Contacts nothing.
  explicit ItemStore(ItemStoreOptions options);
  ItemStore(ItemStore&&) noexcept;
  ItemStore& operator=(ItemStore&&) noexcept;
  /// Waits for the calls that are running on other threads. No call may begin once it has.
  ~ItemStore();

  /// Creates or replaces the item.
  WriteReport put(Item item, const ItemCondition& condition = {}, const std::stop_token& stop = {});
  /// The same, with one more Binary attribute that is read from `source`. With a bucket, it is never held whole.
  /// Give `source_bytes` if you know it, and a value that is over its limit is refused before any of it is sent.
  WriteReport put_stream(Item item, const std::string& attribute, const ByteSource& source,
                         const ItemCondition& condition = {}, std::optional<uint64_t> source_bytes = {});
  /// Sets one attribute, and leaves the parts of the others alone. Throws `Errc::not_found` if there is no such item.
  WriteReport update(const Item& key, const std::string& attribute, AttributeValue value,
                     const ItemCondition& condition = {}, const std::stop_token& stop = {});
  /// Returns whether there was such an item. Throws `Errc::unavailable` if a lost reply leaves that unknown.
  bool remove(const Item& key, const ItemCondition& condition = {}, const std::stop_token& stop = {});

  /// Strongly consistent. If `attributes` names any, fetches and returns only those.
  std::optional<Item> get(const Item& key, const std::vector<std::string>& attributes = {});
  /// Gives a String or Binary attribute to `sink` piece by piece, and returns false if it or the item is absent.
  /// The digest is checked last: if this throws, discard what the sink was given.
  bool get_stream(const Item& key, const std::string& attribute, const ByteSink& sink);

  /// `put`, `put_stream`, `update` and `get` for packed items, which are never made a tree unless they fit in DynamoDB
  /// as they are.
  WriteReport put_packed(PackedItem item, const ItemCondition& condition = {});
  WriteReport put_packed_stream(PackedItem item, const std::string& attribute, const ByteSource& source,
                                const ItemCondition& condition = {}, std::optional<uint64_t> source_bytes = {});
  /// `change` must have exactly one attribute.
  WriteReport update_packed(const Item& key, PackedItem change, const ItemCondition& condition = {});
  std::optional<PackedItem> get_packed(const Item& key, const std::vector<std::string>& attributes = {});

  /// Finds the parts that no item refers to, and that no backup, change stream or copy of the table can need. Where it
  /// cannot find that out, it spares them. It scans the table up to twice, and is safe beside readers and writers.
  GarbageReport collect_garbage(const GarbageOptions& options = {});
  /// Scans the table, whoever wrote it, checks that each item's chunks and objects are there, and changes nothing.
  AuditReport audit(const AuditOptions& options = {});

  ItemStoreUsage usage() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
