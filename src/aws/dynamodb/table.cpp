#include "aws/dynamodb/table.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/replies.hpp"

namespace tailrace::dynamodb {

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

JsonWriter Table::begin_item_request() const {
  JsonWriter request = begin_request();
  if (!purpose_.empty()) request.member("ReturnConsumedCapacity", "TOTAL");
  return request;
}

void Table::count_units(double aws::Usage::Units::* kind, Json consumed, double otherwise) const {
  if (purpose_.empty()) return;
  const Json units = consumed["CapacityUnits"];
  client_.usage().capacity[purpose_].*kind += units ? units.number() : otherwise;
}

Task<aws::Reply> Table::send(std::string_view operation, JsonWriter request, aws::RetryPolicy retry,
                             std::vector<std::string_view> accept) {
  return client_.send({.operation = operation,
                       .resource = fmt::format("table '{}'", name_),
                       .http = {.body = request.end_object().take()},
                       .retry = retry,
                       .accept = std::move(accept),
                       .subject = aws::table_subject(name_)});
}

Task<std::optional<Item>> Table::get(Item key, aws::RetryPolicy retry) {
  JsonWriter request = begin_item_request();
  write_item(request.member("ConsistentRead", true).key("Key"), key);
  const aws::Reply reply = co_await send("GetItem", std::move(request), retry);
  const JsonDocument body(reply.http.body);
  count_units(&aws::Usage::Units::read, body["ConsumedCapacity"]);
  co_return read_item_if_present(body["Item"]);
}

Task<WriteResult> Table::write(std::string_view operation, JsonWriter request, Expressions expressions,
                               aws::RetryPolicy retry) {
  expressions.write(request);
  if (!expressions.condition.empty()) request.member("ReturnValuesOnConditionCheckFailure", "ALL_OLD");
  const aws::Reply reply = co_await send(operation, std::move(request), retry, {"ConditionalCheckFailedException"});
  const bool applied = reply.error.empty();
  const JsonDocument body(reply.http.body);
  // A write that fails its condition is billed too, but DynamoDB does not say for how much.
  count_units(&aws::Usage::Units::written, body["ConsumedCapacity"], applied ? 0 : 1);
  co_return WriteResult{.applied = applied,
                        .item = read_item_if_present(body[applied ? "Attributes" : "Item"]),
                        .maybe_applied = reply.maybe_applied};
}

Task<WriteResult> Table::put(Item item, Expressions expressions, aws::RetryPolicy retry) {
  JsonWriter request = begin_item_request();
  write_item(request.key("Item"), item);
  return write("PutItem", std::move(request), std::move(expressions), retry);
}

Task<WriteResult> Table::update(Item key, Expressions expressions, aws::RetryPolicy retry) {
  JsonWriter request = begin_item_request();
  write_item(request.member("ReturnValues", "ALL_NEW").key("Key"), key);
  return write("UpdateItem", std::move(request), std::move(expressions), retry);
}

Task<WriteResult> Table::remove(Item key, Expressions expressions, aws::RetryPolicy retry) {
  JsonWriter request = begin_item_request();
  write_item(request.key("Key"), key);
  return write("DeleteItem", std::move(request), std::move(expressions), retry);
}

Task<Page> Table::read_page(const Search& search, Item after_key, aws::RetryPolicy retry) {
  JsonWriter request = begin_item_request();
  search.expressions.write(request);
  if (search.index.empty()) {
    request.member("ConsistentRead", search.strongly_consistent);
  } else {
    request.member("IndexName", search.index);
  }
  if (search.page_size) request.member("Limit", *search.page_size);
  if (!after_key.empty()) write_item(request.key("ExclusiveStartKey"), after_key);
  const std::string_view operation = search.expressions.key_condition.empty() ? "Scan" : "Query";
  const aws::Reply reply = co_await send(operation, std::move(request), retry);

  const JsonDocument body(reply.http.body);
  count_units(&aws::Usage::Units::read, body["ConsumedCapacity"]);
  Page page{.last_key = read_item(body["LastEvaluatedKey"])};
  for (const Json& item : required_member(body.root(), "Items").elements()) page.items.push_back(read_item(item));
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

  const JsonDocument body(reply.http.body);
  co_return read_description(body["Table"]);
}

}  // namespace tailrace::dynamodb
