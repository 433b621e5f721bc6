#include "aws/dynamodb/table.hpp"

#include <array>

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/replies.hpp"

namespace tailrace::dynamodb {

void Write::add_to(JsonWriter& request) const {
  write_item(request.key(kind == Kind::put ? "Item" : "Key"), item);
  expressions.write(request);
}

Task<std::vector<std::string>> list_tables(aws::Client& client) {
  std::vector<std::string> names;
  std::string next;
  do {
    JsonWriter request;
    request.begin_object();
    if (!next.empty()) request.member("ExclusiveStartTableName", next);
    aws::Call call{.operation = "ListTables", .resource = "the account", .http = {.body = request.end_object().take()}};
    const aws::Reply reply = co_await client.send(std::move(call));
    const JsonDocument page(reply.http.body);
    for (const Json& name : required_member(page.root(), "TableNames").elements()) names.emplace_back(name.text());
    next = page["LastEvaluatedTableName"].text_or("");
  } while (!next.empty());
  co_return names;
}

JsonWriter Table::begin_request() const {
  JsonWriter request;
  request.begin_object().member("TableName", name_);
  return request;
}

Table Table::metered_as(std::string_view purpose) const {
  Table metered = *this;
  metered.purpose_ = purpose;
  return metered;
}

JsonWriter Table::ask_for_capacity(JsonWriter request) const {
  if (!purpose_.empty()) request.member("ReturnConsumedCapacity", "TOTAL");
  return request;
}

double Table::count_units(double aws::Usage::Units::* kind, const JsonDocument& reply, double otherwise) const {
  if (purpose_.empty()) return 0;
  // A batch or a transaction reports a list, with an entry for each table.
  const Json consumed = reply["ConsumedCapacity"];
  double units = 0;
  for (const Json& each : consumed.type() == Json::Type::array ? consumed.elements() : std::vector{consumed}) {
    units += each["CapacityUnits"] ? each["CapacityUnits"].number() : otherwise;
  }
  client_.usage().capacity[purpose_].*kind += units;
  return units;
}

Task<aws::Reply> Table::send(std::string_view operation, JsonWriter request, aws::RetryPolicy retry,
                             std::vector<std::string_view> accept) {
  ++calls_;
  return client_.send({.operation = operation,
                       .resource = fmt::format("table '{}'", name_),
                       .http = {.body = request.end_object().take()},
                       .retry = retry,
                       .accept = std::move(accept),
                       .subject = aws::table_subject(name_)});
}

Task<ReadResult> Table::read(Item key, Expressions projection, aws::RetryPolicy retry, Consistency consistency) {
  JsonWriter request = ask_for_capacity(begin_request());
  write_item(request.member("ConsistentRead", consistency == Consistency::strong).key("Key"), key);
  projection.write(request);
  const aws::Reply reply = co_await send("GetItem", std::move(request), retry);
  const JsonDocument body(reply.http.body);
  const double units = count_units(&aws::Usage::Units::read, body);
  co_return ReadResult{read_item_if_present(body["Item"]), units};
}

Task<WriteResult> Table::write(Write write, WriteOptions options) {
  constexpr std::array<std::string_view, 3> operations{"PutItem", "UpdateItem", "DeleteItem"};  // By `Write::Kind`.
  const bool wants_current = options.returns == Returns::current_item;
  JsonWriter request = ask_for_capacity(begin_request());
  if (options.returns == Returns::replaced_item) request.member("ReturnValues", "ALL_OLD");
  if (options.returns == Returns::updated_old) request.member("ReturnValues", "UPDATED_OLD");
  if (options.returns == Returns::updated_new) request.member("ReturnValues", "UPDATED_NEW");
  if (wants_current && write.kind == Write::Kind::update) request.member("ReturnValues", "ALL_NEW");
  write.add_to(request);
  if (wants_current && !write.expressions.condition.empty())
    request.member("ReturnValuesOnConditionCheckFailure", "ALL_OLD");

  const std::string_view operation = operations.at(std::to_underlying(write.kind));
  const aws::Reply reply =
      co_await send(operation, std::move(request), options.retry, {"ConditionalCheckFailedException"});
  const bool applied = reply.error.empty();
  const JsonDocument body(reply.http.body);
  count_units(&aws::Usage::Units::written, body, applied ? 0 : options.units_if_condition_fails);
  co_return WriteResult{applied, read_item_if_present(body[applied ? "Attributes" : "Item"]), reply.maybe_applied};
}

Task<std::vector<Write>> Table::write_batch(std::vector<Write> writes, aws::RetryPolicy retry) {
  JsonWriter request;
  // A request may take 16 MB, and the JSON of one item up to 4.
  constexpr size_t nearly_full_bytes = 11'000'000;
  request.begin_object().key("RequestItems").begin_object().key(name_).begin_array();
  auto next = writes.begin();
  for (; next != writes.end() && request.text().size() < nearly_full_bytes; ++next) {
    next->add_to(
        request.begin_object().key(next->kind == Write::Kind::put ? "PutRequest" : "DeleteRequest").begin_object());
    request.end_object().end_object();
  }
  writes.erase(writes.begin(), next);
  request.end_array().end_object();
  const aws::Reply reply = co_await send("BatchWriteItem", ask_for_capacity(std::move(request)), retry);
  const JsonDocument body(reply.http.body);
  count_units(&aws::Usage::Units::written, body);

  for (const auto& [table, unprocessed] : body["UnprocessedItems"].members()) {
    for (const Json& each : unprocessed.elements()) {
      const Json put = each["PutRequest"]["Item"];
      writes.push_back(
          {put ? Write::Kind::put : Write::Kind::remove, read_item(put ? put : each["DeleteRequest"]["Key"])});
    }
  }
  co_return writes;
}

Task<BatchResult> Table::read_batch(std::vector<Item> keys, bool strongly_consistent, aws::RetryPolicy retry) {
  JsonWriter request;
  request.begin_object().key("RequestItems").begin_object().key(name_).begin_object();
  request.member("ConsistentRead", strongly_consistent).key("Keys").begin_array();
  for (const Item& key : keys) write_item(request, key);
  request.end_array().end_object().end_object();
  const aws::Reply reply = co_await send("BatchGetItem", ask_for_capacity(std::move(request)), retry);
  const JsonDocument body(reply.http.body);
  count_units(&aws::Usage::Units::read, body);

  BatchResult result;
  for (const auto& [table, items] : required_member(body.root(), "Responses").members()) {
    for (const Json& item : items.elements()) result.items.push_back(read_item(item));
  }
  for (const auto& [table, rest] : body["UnprocessedKeys"].members()) {
    for (const Json& key : rest["Keys"].elements()) result.unprocessed_keys.push_back(read_item(key));
  }
  co_return result;
}

Task<std::optional<Item>> Table::get(Item key, aws::RetryPolicy retry, Consistency consistency) {
  co_return (co_await read(std::move(key), Expressions(), retry, consistency)).item;
}

Task<Page> Table::read_page(const Search& search, Item after_key, aws::RetryPolicy retry) {
  JsonWriter request = ask_for_capacity(begin_request());
  search.expressions.write(request);
  if (search.index.empty()) {
    request.member("ConsistentRead", search.strongly_consistent);
  } else {
    request.member("IndexName", search.index);
    if (search.index_strongly_consistent) request.member("ConsistentRead", true);
  }
  if (search.descending) request.member("ScanIndexForward", false);
  if (search.all_attributes) request.member("Select", "ALL_ATTRIBUTES");
  if (search.segment) request.member("Segment", *search.segment);
  if (search.total_segments) request.member("TotalSegments", *search.total_segments);
  if (search.page_size) request.member("Limit", *search.page_size);
  if (!after_key.empty()) write_item(request.key("ExclusiveStartKey"), after_key);
  const std::string_view operation = search.expressions.key_condition.empty() ? "Scan" : "Query";
  const aws::Reply reply = co_await send(operation, std::move(request), retry);

  const JsonDocument body(reply.http.body);
  Page page{.last_key = read_item(body["LastEvaluatedKey"]), .units = count_units(&aws::Usage::Units::read, body)};
  for (const Json& item : required_member(body.root(), "Items").elements()) page.items.push_back(read_item(item));
  page.scanned = body["ScannedCount"] ? static_cast<uint64_t>(body["ScannedCount"].integer()) : page.items.size();
  co_return page;
}

Task<std::vector<Item>> Table::read_all(Search search, aws::RetryPolicy retry) {
  std::vector<Item> items;
  Page page;
  do {
    page = co_await read_page(search, std::move(page.last_key), retry);
    std::ranges::move(page.items, std::back_inserter(items));
  } while (!page.last_key.empty());
  co_return items;
}

Task<std::optional<TableDescription>> Table::describe() {
  const aws::Reply reply = co_await send("DescribeTable", begin_request(), {}, {"ResourceNotFoundException"});
  if (!reply.error.empty()) co_return std::nullopt;
  co_return read_description(JsonDocument(reply.http.body)["Table"]);
}

Task<TableDescription> Table::describe_existing(aws::RetryPolicy retry) {
  const aws::Reply reply = co_await send("DescribeTable", begin_request(), retry);
  TableDescription description = read_description(required_member(JsonDocument(reply.http.body).root(), "Table"));
  description.described_at = reply.http.server_time;
  co_return description;
}

Task<std::string> Table::ttl_attribute(aws::RetryPolicy retry) {
  const aws::Reply reply = co_await send("DescribeTimeToLive", begin_request(), retry);
  const JsonDocument body(reply.http.body);
  const Json ttl = required_member(body.root(), "TimeToLiveDescription");
  co_return std::string(ttl["TimeToLiveStatus"].text_or("").starts_with("ENABL") ? ttl["AttributeName"].text() : "");
}

}  // namespace tailrace::dynamodb
