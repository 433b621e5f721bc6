#pragma once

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
#include "tailrace/item_jobs.hpp"
#include "tailrace/item_requests.hpp"
#include "tailrace/log.hpp"

namespace tailrace {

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

enum class Compression { gzip, zstd };

struct ItemStoreOptions {
  std::string table{};
  /// What compression cannot make fit goes there. Without one it is partitioned.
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

/// Totals since the store was made, over the calls of all threads. The units are those that DynamoDB reported.
struct ItemStoreUsage {
  uint64_t dynamodb_requests = 0;
  double read_units = 0;
  double write_units = 0;
  /// Writes above `warning_share`.
  uint64_t items_near_limit = 0;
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
  /// Waits for the calls that are running on other threads. No call may begin once it has, and no import be running.
  ~ItemStore();

  /// Creates or replaces the item.
  WriteReport put(Item item, const ItemCondition& condition = {}, const std::stop_token& stop = {});
  /// The same, with one more Binary attribute that is read from `source`. With a bucket, it is never held whole.
  /// Give `source_bytes` if you know it, and a value that is over its limit is refused before any of it is sent.
  WriteReport put_stream(Item item, const std::string& attribute, const ByteSource& source,
                         const ItemCondition& condition = {}, std::optional<uint64_t> source_bytes = {});
  /// Applies an update expression, and creates the item if there is none. It is atomic, and is applied at most once.
  WriteReport update(const Item& key, const ItemUpdate& update, const std::stop_token& stop = {});
  /// Sets one attribute, and leaves the parts of the others alone. Throws `Errc::not_found` if there is no such item.
  WriteReport update(const Item& key, const std::string& attribute, AttributeValue value,
                     const ItemCondition& condition = {}, const std::stop_token& stop = {});
  /// Returns whether there was such an item. Throws `Errc::unavailable` if a lost reply leaves that unknown.
  bool remove(const Item& key, const ItemCondition& condition = {}, const std::stop_token& stop = {});

  /// `put` and `remove`, which also return the item that was there.
  std::optional<Item> put_returning_old(Item item, const ItemCondition& condition = {},
                                        const std::stop_token& stop = {});
  std::optional<Item> remove_returning_old(const Item& key, const ItemCondition& condition = {},
                                           const std::stop_token& stop = {});
  /// Makes any number of writes, many to a request, and returns once none is left unprocessed. Of those to one key the
  /// last counts. It is not atomic. The chunks of what it replaces may be left for `collect_garbage`.
  void write_batch(std::vector<ItemWrite> writes, const std::stop_token& stop = {});

  /// Strongly consistent. If `attributes` names any, fetches and returns only those.
  std::optional<Item> get(const Item& key, const std::vector<std::string>& attributes = {});
  std::optional<Item> get_projected(const Item& key, const ItemProjection& projection);
  /// Gives a result for each of any number of keys, in their order. Together they must fit in `max_bytes`.
  std::vector<std::optional<Item>> get_batch(const std::vector<Item>& keys, const ItemProjection& projection = {},
                                             bool consistent = true);

  /// Each gives one page of whole items, which ends early where they would take more than `max_bytes`. The store's own
  /// rows are never among them, and are not counted.
  ItemPage query(const ItemSearch& search);
  ItemPage scan(const ItemSearch& search);
  /// Reads every page of a Query or a Scan, and gives each item to `on_item`, on the calling thread. Returns how many.
  /// Include tailrace/item_json.hpp for PackedItem.
  uint64_t for_each(const ItemSearch& search, const std::function<void(PackedItem)>& on_item);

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

  /// Scans the table, reads every value that is not inline, and checks it against its digest.
  VerifyReport verify(const ScanOptions& options = {});
  /// Changes how the items that are there are stored, and never their values. It is safe beside any client that reads
  /// and writes, since each change is made on condition that the attributes it moves are still as it read them.
  RewriteReport rewrite(const RewriteOptions& options = {});

  /// Writes each item whole, as a line of `{"Item": ...}` in typed JSON, and returns how many. It is no snapshot. If
  /// some items cannot be read, it writes the others and then throws `Errc::corrupt_data`.
  uint64_t export_items(const ByteSink& sink, const ScanOptions& options = {});
  /// The same into a new file that only its owner can read. The file gets its name once it is complete. One that
  /// lacks unreadable items has `.incomplete` after that name.
  uint64_t export_file(const std::string& path, const ScanOptions& options = {});
  /// Puts the items of files, and returns how many. A file may be gzipped, and `-` is standard input. It holds JSON
  /// objects, an export, or the output of `aws dynamodb scan`. A folder holds one of DynamoDB's exports to S3.
  uint64_t import_files(const std::vector<std::string>& paths, const ImportOptions& options = {});

  ItemStoreUsage usage() const;

 private:
  /// An export is paced, and adds the items that it cannot read to `unreadable`.
  uint64_t export_readable(const ByteSink& sink, const ScanOptions& options, std::vector<Error>& unreadable);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
