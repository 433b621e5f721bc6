#include "tables/items/metered_table.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"
#include "base/runtime/backoff.hpp"
#include "base/text.hpp"

namespace tailrace::items {
namespace {

using dynamodb::read_item;
using dynamodb::read_item_if_present;
using dynamodb::write_item;

// Large writes meet throttling in the ordinary course of things, so they are patient.
constexpr aws::RetryPolicy retry{.attempts = 8, .attempt_timeout = 20s, .deadline = 90s};
constexpr Duration shape_lifetime = 5min;
/// The keys and the overhead of one entry in a local index, at most.
constexpr size_t index_entry_bytes = 4'200;

// In the order of `Write::Kind`.
constexpr std::array<std::string_view, 3> operations{"PutItem", "UpdateItem", "DeleteItem"};
constexpr std::array<std::string_view, 3> actions{"Put", "Update", "Delete"};

double consumed_units(const JsonDocument& body) {
  const Json consumed = body["ConsumedCapacity"];
  double units = 0;
  for (const Json& each : consumed.type() == Json::Type::array ? consumed.elements() : std::vector{consumed}) {
    if (each["CapacityUnits"]) units += each["CapacityUnits"].number();
  }
  return units;
}

std::string_view key_type_of(const AttributeValue& value) {
  if (value.get_if<AttributeValue::Number>() != nullptr) return "N";
  if (value.get_if<AttributeValue::Binary>() != nullptr) return "B";
  return value.get_if<std::string>() != nullptr ? "S" : "";
}

bool is_passing(std::string_view reason) {
  constexpr std::array<std::string_view, 4> passing{"None", "TransactionConflict", "ProvisionedThroughputExceeded",
                                                    "ThrottlingError"};
  return std::ranges::contains(passing, reason);
}

bool is_refusal_about(const Error& error, std::string_view subject) {
  return error.code() == Errc::rejected && error.service_code() == "ValidationException" &&
         to_lower(error.cause()).contains(subject);
}

Error cancelled(std::string_view table, std::string_view why, bool passing, std::string service_code) {
  return {passing ? Errc::throttled : Errc::rejected,
          fmt::format("DynamoDB cancelled a write to table '{}': {}", table, why), "", std::move(service_code)};
}

}  // namespace

bool is_too_large(const Error& error) { return is_refusal_about(error, " size"); }

bool is_fault_of_item(const Error& error) {
  constexpr std::array<std::string_view, 3> subjects{"index key", "nesting levels", "empty attribute name"};
  return error.code() == Errc::invalid_argument || error.code() == Errc::limit_exceeded || is_too_large(error) ||
         std::ranges::any_of(subjects, [&error](std::string_view each) { return is_refusal_about(error, each); });
}

Error unknown_outcome(std::string_view table) {
  return {Errc::unavailable,
          fmt::format("a reply from table '{}' was lost, and the write may have been applied", table),
          "read the item to find out"};
}

dynamodb::Expressions only_manifest() {
  return {.projection = "#manifest, #replicated",
          .names = {{"#manifest", manifest_attribute}, {"#replicated", replication_attribute}}};
}

bool TableShape::has_keys_of(const dynamodb::TableDescription& other) const {
  const auto same_type = [&](const std::string& name) {
    return name.empty() || other.key_types.at(name) == description.key_types.at(name);
  };
  return other.keys.partition_key == keys().partition_key && other.keys.sort_key == keys().sort_key &&
         same_type(keys().partition_key) && same_type(keys().sort_key);
}

Item TableShape::key_of(const Item& item) const {
  Item key;
  for (const auto& [name, max_bytes] : {std::pair(keys().partition_key, 2048UZ), std::pair(keys().sort_key, 1024UZ)}) {
    if (name.empty()) continue;
    const std::string& type = description.key_types.at(name);
    const auto found = item.find(name);
    if (found == item.end() || key_type_of(found->second) != type) {
      throw Error(Errc::invalid_argument, fmt::format("the item lacks the table's key '{}' of type {}", name, type));
    }
    if (const std::string* bytes = raw_bytes(found->second); bytes && (bytes->empty() || bytes->size() > max_bytes)) {
      throw Error(Errc::invalid_argument, fmt::format("the key '{}' takes {} bytes", name, bytes->size()),
                  fmt::format("DynamoDB allows 1 to {}", max_bytes));
    }
    key.insert(*found);
  }
  return key;
}

Room TableShape::room() const {
  Room room;
  for (const auto& [name, type] : description.key_types) room.untouchable.insert(name);
  if (!ttl.empty()) room.untouchable.insert(ttl);
  if (keys().sort_key.empty()) {
    room.why_no_chunks = "the table has no sort key";
  } else if (description.key_types.at(keys().sort_key) == "N") {
    room.why_no_chunks = "the table's sort key is a number";
  }
  const auto copies = std::ranges::count(description.indexes, true, &dynamodb::IndexDescription::shares_item_limit);
  if (copies > 0) room.limit = room.limit / static_cast<size_t>(copies + 1) - index_entry_bytes;
  return room;
}

Task<TableShape> MeteredTable::shape() {
  if (shape_ && runtime().now() < shape_expires_) co_return *shape_;
  usage_.dynamodb_requests += 2;
  const aws::Reply described = co_await table_.send("DescribeTable", table_.begin_request(), retry);
  const JsonDocument description(described.http.body);
  const Json table = dynamodb::required_member(description.root(), "Table");
  // Every other call would say that it does not exist.
  if (table["TableStatus"].text_or("") == "CREATING") {
    throw Error(Errc::unavailable, fmt::format("table '{}' is still being created", table_.name()), "try again",
                "CREATING");
  }

  const aws::Reply reply = co_await table_.send("DescribeTimeToLive", table_.begin_request(), retry);
  const JsonDocument body(reply.http.body);
  const Json ttl = dynamodb::required_member(body.root(), "TimeToLiveDescription");
  const bool expires = ttl["TimeToLiveStatus"].text_or("").starts_with("ENABL");
  shape_ = TableShape{dynamodb::read_description(table), std::string(expires ? ttl["AttributeName"].text() : ""),
                      dynamodb::read_history(table)};
  shape_expires_ = runtime().now() + shape_lifetime;
  co_return *shape_;
}

Task<aws::Reply> MeteredTable::send(std::string_view operation, JsonWriter request,
                                    std::vector<std::string_view> accept) {
  ++usage_.dynamodb_requests;
  request.member("ReturnConsumedCapacity", "TOTAL");
  return table_.send(operation, std::move(request), retry, std::move(accept));
}

Task<std::optional<Item>> MeteredTable::get(Item key, dynamodb::Expressions expressions) {
  JsonWriter request = table_.begin_request();
  write_item(request.member("ConsistentRead", true).key("Key"), key);
  expressions.write(request);
  const aws::Reply reply = co_await send("GetItem", std::move(request));
  const JsonDocument body(reply.http.body);
  usage_.read_units += consumed_units(body);
  co_return read_item_if_present(body["Item"]);
}

Task<> MeteredTable::wait_to_earn(double units, double units_per_second, Instant started) {
  const auto earned = std::chrono::duration_cast<Duration>(units / units_per_second * 1.0s);
  co_await runtime().sleep(std::max(Duration::zero(), started + earned - runtime().now()));
}

Task<std::optional<Item>> MeteredTable::get_paced(Item key, dynamodb::Expressions expressions,
                                                  double units_per_second) {
  const Instant started = runtime().now();
  const double units_before = usage_.read_units;
  std::optional<Item> item = co_await get(std::move(key), std::move(expressions));
  co_await wait_to_earn(usage_.read_units - units_before, units_per_second, started);
  co_return item;
}

void MeteredTable::write_members(JsonWriter& out, const Write& write) const {
  write_item(out.member("TableName", name()).key(write.kind == Write::Kind::put ? "Item" : "Key"), write.item);
  write.expressions.write(out);
}

Task<WriteOutcome> MeteredTable::write(Write write, bool return_old) {
  JsonWriter request;
  write_members(request.begin_object(), write);
  if (return_old) request.member("ReturnValues", "ALL_OLD");
  const std::string_view operation = operations.at(std::to_underlying(write.kind));
  const aws::Reply reply = co_await send(operation, std::move(request), {"ConditionalCheckFailedException"});
  const JsonDocument body(reply.http.body);
  usage_.write_units += consumed_units(body);
  co_return WriteOutcome{.applied = reply.error.empty(),
                         .maybe_applied = reply.maybe_applied,
                         .old = read_item_if_present(body["Attributes"])};
}

Task<WriteOutcome> MeteredTable::commit(Write write, Item claim_key) {
  const Write spend_claim{Write::Kind::remove,
                          std::move(claim_key),
                          {.condition = "attribute_exists(#claim)", .names = {{"#claim", claim_attribute}}}};
  WriteOutcome outcome;
  Backoff backoff(100ms, 5s);
  for (int attempts_left = retry.attempts;;) {
    JsonWriter request;
    request.begin_object().member("ClientRequestToken", runtime().random_uuid()).key("TransactItems").begin_array();
    for (const Write* each : {&std::as_const(write), &spend_claim}) {
      write_members(request.begin_object().key(actions.at(std::to_underlying(each->kind))).begin_object(), *each);
      request.end_object().end_object();
    }
    request.end_array();
    Task<aws::Reply> sending = send("TransactWriteItems", std::move(request), {"TransactionCanceledException"});
    const Result<aws::Reply> sent = co_await attempt(std::move(sending));
    if (!sent) throw outcome.maybe_applied ? unknown_outcome(name()) : Error(sent.error());
    const aws::Reply& reply = *sent;
    const JsonDocument body(reply.http.body);
    usage_.write_units += consumed_units(body);
    outcome.maybe_applied |= reply.maybe_applied;
    outcome.applied = reply.error.empty();
    if (outcome.applied) co_return outcome;

    const std::vector<Json> reasons = body["CancellationReasons"].elements();
    if (reasons.size() != 2) throw Error(Errc::unavailable, "DynamoDB cancelled a transaction and gave no reasons");
    const std::string_view head = reasons[0]["Code"].text_or("None");
    const std::string_view claim = reasons[1]["Code"].text_or("None");
    outcome.claim_was_gone = claim == "ConditionalCheckFailed";
    if (outcome.claim_was_gone || head == "ConditionalCheckFailed") co_return outcome;

    const bool passing = is_passing(head) && is_passing(claim);
    if (!passing || --attempts_left == 0) {
      if (outcome.maybe_applied) throw unknown_outcome(name());
      const std::string_view why = reasons[0]["Message"].text_or(head == "None" ? claim : head);
      throw cancelled(name(), why, passing, head == "ValidationError" ? "ValidationException" : reply.error);
    }
    co_await runtime().sleep(backoff.next(runtime()));
  }
}

Task<> MeteredTable::put_batch(std::vector<Item> items) {
  Backoff backoff(50ms, 5s);
  while (true) {
    JsonWriter request;
    request.begin_object().key("RequestItems").begin_object().key(name()).begin_array();
    for (const Item& item : items) {
      write_item(request.begin_object().key("PutRequest").begin_object().key("Item"), item);
      request.end_object().end_object();
    }
    request.end_array().end_object();
    const aws::Reply reply = co_await send("BatchWriteItem", std::move(request));
    const JsonDocument body(reply.http.body);
    usage_.write_units += consumed_units(body);

    // DynamoDB throws if it could write nothing, so each round gets further.
    items.clear();
    for (const auto& [table, left] : body["UnprocessedItems"].members()) {
      for (const Json& each : left.elements()) items.push_back(read_item(each["PutRequest"]["Item"]));
    }
    if (items.empty()) co_return;
    co_await runtime().sleep(backoff.next(runtime()));
  }
}

Task<> MeteredTable::scan(dynamodb::Expressions expressions, bool consistent, double units_per_second,
                          std::function<void(const std::vector<Item>&)> on_page) {
  if (!(units_per_second >= 1)) throw Error(Errc::invalid_argument, "a scan needs at least 1 read unit a second");
  for (Item after;;) {
    const Instant started = runtime().now();
    JsonWriter request = table_.begin_request();
    expressions.write(request.member("ConsistentRead", consistent).member("Limit", 500));
    if (!after.empty()) write_item(request.key("ExclusiveStartKey"), after);
    const aws::Reply reply = co_await send("Scan", std::move(request));
    const JsonDocument body(reply.http.body);
    const double units = consumed_units(body);
    usage_.read_units += units;

    std::vector<Item> page;
    for (const Json& item : dynamodb::required_member(body.root(), "Items").elements()) page.push_back(read_item(item));
    on_page(page);
    after = read_item(body["LastEvaluatedKey"]);
    if (after.empty()) co_return;
    co_await wait_to_earn(units, units_per_second, started);
  }
}

}  // namespace tailrace::items
