// Plain calls to DynamoDB: this folder builds requests, reads replies and counts the capacity that they use. It also
// has DynamoDB's rules for the size of an item. When to call, and how fast, is decided by the fleet and the item store.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "aws/dynamodb/expressions.hpp"

namespace tailrace::dynamodb {

struct Write {
  /// `check` only tests the condition, and is for transactions.
  enum class Kind { put, update, remove, check };

  Kind kind = Kind::put;
  /// The whole item for a put, and otherwise its key.
  Item item;
  Expressions expressions{};

  /// Adds the item and the expressions to a request's open object.
  void add_to(JsonWriter& request) const;
};

/// What a write asks to have sent back, as `WriteResult::item`.
enum class Returns {
  nothing,
  replaced_item,  ///< The item as it was before.
  current_item,   ///< The item after an update, or the one that failed the condition.
  updated_old,    ///< What an update changed, before and after.
  updated_new,
};

struct WriteOptions {
  Returns returns = Returns::nothing;
  aws::RetryPolicy retry{};
  /// A write that fails its condition is billed too, but DynamoDB does not say for how much. This is counted instead.
  double units_if_condition_fails = 0;
};

struct WriteResult {
  /// False if the condition failed.
  bool applied = false;
  /// What was asked for with `Returns`. Some emulators do not send the item that failed a condition.
  std::optional<Item> item;
  /// The reply to an earlier attempt was lost. If that attempt was applied, it may be why the condition failed.
  bool maybe_applied = false;
};

/// An eventually consistent read costs half.
enum class Consistency { strong, eventual };

struct ReadResult {
  std::optional<Item> item;
  /// The capacity that it used. Zero unless the table is metered.
  double units = 0;
};

struct Search {
  /// With a key condition it is a Query, and without one a Scan.
  Expressions expressions{};
  std::string index{};
  std::optional<int> page_size{};
  /// An eventually consistent read costs half.
  bool strongly_consistent = true;
  /// Takes its place for an index, since only a local one can be read that way.
  bool index_strongly_consistent = false;
  bool descending = false;
  /// Has a local index fetch from the table what it does not hold.
  bool all_attributes = false;
  std::optional<int> segment{};
  std::optional<int> total_segments{};
};

struct Page {
  std::vector<Item> items;
  /// Empty on the last page.
  Item last_key;
  double units = 0;
  /// The items that were looked at, before the filter.
  uint64_t scanned = 0;
};

struct BatchResult {
  /// In no order, and without those that are absent.
  std::vector<Item> items;
  std::vector<Item> unprocessed_keys;
};

struct KeySchema {
  std::vector<std::string> names() const {
    if (sort_key.empty()) return {partition_key};
    return {partition_key, sort_key};
  }

  std::string partition_key;
  std::string sort_key{};
};

/// Units a second, as provisioned or as the maximum that was set for on-demand use. 0 means no such limit.
struct ThroughputLimit {
  int64_t read = 0;
  int64_t write = 0;

  bool operator==(const ThroughputLimit&) const = default;
};

struct IndexDescription {
  std::string name;
  KeySchema keys;
  bool active = false;
  /// A local index that holds more than keys. Its entries count towards each item's size limit.
  bool shares_item_limit = false;
  ThroughputLimit limit{};
  bool is_local = false;
  /// All of its own keys. A global index can have more than two.
  std::set<std::string, std::less<>> key_names{};
  /// What it holds beside its own keys and the table's. Nothing if it holds every attribute.
  std::optional<std::set<std::string, std::less<>>> included{};
};

/// When a table was created, and where else its items go.
struct TableHistory {
  WallTime created{};
  /// Also true once the stream has been disabled, since it can then still be read.
  bool has_stream = false;
  bool global = false;
  /// The name or ARN of each replica, by region. A global table of version 2017.11.29 lists none.
  std::map<std::string, std::string, std::less<>> replicas{};
  /// Of its newest stream, enabled or not.
  std::string stream_arn{};
};

struct TableDescription {
  KeySchema keys;
  /// Takes reads and writes.
  bool ready = false;
  /// Both are 0 on an on-demand table.
  int64_t read_units = 0;
  int64_t write_units = 0;
  std::vector<IndexDescription> indexes;
  std::string arn{};
  /// `S`, `N` or `B`, for each attribute that is a key of the table or of an index.
  std::map<std::string, std::string, std::less<>> key_types{};
  bool creating = false;
  ThroughputLimit limit{};
  /// As DynamoDB spells it, such as `ACTIVE`.
  std::string status{};
  TableHistory history{};
  /// Empty under the key that DynamoDB owns.
  std::string kms_key_arn{};
  /// By DynamoDB's clock. Only `describe_existing` gives it.
  std::optional<WallTime> described_at{};
  /// DynamoDB updates it about every six hours.
  int64_t bytes = 0;
};

/// The names of the region's tables, in order.
Task<std::vector<std::string>> list_tables(aws::Client& client);

/// The calls on one table. A failed condition is a result; every other failure is thrown.
class Table {
 public:
  Table(aws::Client& client, std::string name) : client_(client), name_(std::move(name)) {}

  /// The same table, but its reads and writes ask for the capacity that they use, and add it to the client's usage
  /// under this name.
  Table metered_as(std::string_view purpose) const;

  const std::string& name() const { return name_; }
  aws::Client& client() const { return client_; }
  /// The calls made through this object, not counting retries.
  uint64_t calls() const { return calls_; }
  /// The capacity used so far under this table's purpose.
  aws::Usage::Units units() const { return client_.usage().capacity[purpose_]; }

  /// `projection` can choose the attributes.
  Task<ReadResult> read(Item key, Expressions projection, aws::RetryPolicy retry = {},
                        Consistency consistency = Consistency::strong);
  Task<WriteResult> write(Write write, WriteOptions options);
  /// Makes up to 25 puts and removals, whose keys must differ. Returns those that DynamoDB left unprocessed, and those
  /// that would have made the request too long.
  Task<std::vector<Write>> write_batch(std::vector<Write> writes, aws::RetryPolicy retry = {});
  /// Reads up to 100 items, whose keys must differ.
  Task<BatchResult> read_batch(std::vector<Item> keys, bool strongly_consistent, aws::RetryPolicy retry = {});

  /// Short forms of `read` and `write`. The writes ask for `Returns::current_item`, and count one unit for a failed
  /// condition.
  Task<std::optional<Item>> get(Item key, aws::RetryPolicy retry = {}, Consistency consistency = Consistency::strong);
  Task<WriteResult> put(Item item, Expressions expressions = {}, aws::RetryPolicy retry = {}) {
    return write({Write::Kind::put, std::move(item), std::move(expressions)}, {Returns::current_item, retry, 1});
  }
  Task<WriteResult> update(Item key, Expressions expressions, aws::RetryPolicy retry = {}) {
    return write({Write::Kind::update, std::move(key), std::move(expressions)}, {Returns::current_item, retry, 1});
  }
  Task<WriteResult> remove(Item key, Expressions expressions = {}, aws::RetryPolicy retry = {}) {
    return write({Write::Kind::remove, std::move(key), std::move(expressions)}, {Returns::current_item, retry, 1});
  }

  Task<Page> read_page(const Search& search, Item after_key, aws::RetryPolicy retry = {});
  Task<std::vector<Item>> read_all(Search search, aws::RetryPolicy retry = {});

  /// Nothing if the table does not exist.
  Task<std::optional<TableDescription>> describe();
  /// Throws `Errc::not_found` if the table does not exist.
  Task<TableDescription> describe_existing(aws::RetryPolicy retry);
  /// The name of the TTL attribute. Empty while the TTL is disabled.
  Task<std::string> ttl_attribute(aws::RetryPolicy retry);

  /// Starts a request's object, with the table's name in it.
  JsonWriter begin_request() const;
  /// Ends the request's object and sends it.
  Task<aws::Reply> send(std::string_view operation, JsonWriter request, aws::RetryPolicy retry = {},
                        std::vector<std::string_view> accept = {});

 private:
  friend class Transaction;

  JsonWriter ask_for_capacity(JsonWriter request) const;
  /// Adds the capacity that a reply reports, or else `otherwise`, to the client's usage, and returns it.
  double count_units(double aws::Usage::Units::* kind, const JsonDocument& reply, double otherwise = 0) const;

  aws::Client& client_;
  std::string name_;
  /// Empty unless the table is metered.
  std::string purpose_;
  uint64_t calls_ = 0;
};

}  // namespace tailrace::dynamodb
