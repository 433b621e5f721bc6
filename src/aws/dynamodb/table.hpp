#pragma once

#include <optional>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "aws/dynamodb/expressions.hpp"

namespace tailrace::dynamodb {

struct WriteResult {
  /// False if the condition failed.
  bool applied = false;
  /// After an update, the new item. After a failed condition, the item that failed it, if the server sent it.
  std::optional<Item> item;
  /// An earlier attempt may have been applied, and be the reason why the condition failed.
  bool maybe_applied = false;
};

struct Search {
  /// With a key condition it is a Query, and without one a Scan.
  Expressions expressions{};
  std::string index{};
  std::optional<int> page_size{};
  /// It costs half without. Reads of an index never are.
  bool strongly_consistent = true;
};

struct Page {
  std::vector<Item> items;
  /// Empty on the last page.
  Item last_key;
};

struct KeySchema {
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
};

/// The calls on one table. A failed condition is a result; every other failure is thrown.
class Table {
 public:
  Table(aws::Client& client, std::string name) : client_(client), name_(std::move(name)) {}

  /// The same table, with the capacity that its reads and writes use added to the client's usage under this name.
  Table metered_as(std::string_view purpose) const;

  const std::string& name() const { return name_; }
  aws::Client& client() const { return client_; }

  /// Strongly consistent.
  Task<std::optional<Item>> get(Item key, aws::RetryPolicy retry = {});
  Task<WriteResult> put(Item item, Expressions expressions = {}, aws::RetryPolicy retry = {});
  Task<WriteResult> update(Item key, Expressions expressions, aws::RetryPolicy retry = {});
  Task<WriteResult> remove(Item key, Expressions expressions = {}, aws::RetryPolicy retry = {});

  Task<Page> read_page(const Search& search, Item after_key, aws::RetryPolicy retry = {});
  Task<std::vector<Item>> read_all(Search search, aws::RetryPolicy retry = {});

  /// Nothing if the table does not exist.
  Task<std::optional<TableDescription>> describe();

  /// Starts a request's object, with the table's name in it.
  JsonWriter begin_request() const;
  /// Ends the request's object and sends it.
  Task<aws::Reply> send(std::string_view operation, JsonWriter request, aws::RetryPolicy retry = {},
                        std::vector<std::string_view> accept = {});

 private:
  Task<WriteResult> write(std::string_view operation, JsonWriter request, Expressions expressions,
                          aws::RetryPolicy retry);

  JsonWriter begin_item_request() const;
  void count_units(double aws::Usage::Units::* kind, Json consumed, double otherwise = 0) const;

  aws::Client& client_;
  std::string name_;
  std::string purpose_;
};

}  // namespace tailrace::dynamodb
