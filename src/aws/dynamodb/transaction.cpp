#include "aws/dynamodb/transaction.hpp"

#include "aws/dynamodb/item_json.hpp"

namespace tailrace::dynamodb {

// With a token, a repeat of a transaction that was applied succeeds instead of failing its own conditions.
Transaction::Transaction(aws::Client& client) : client_(client) {
  request_.begin_object()
      .member("ClientRequestToken", client.runtime().random_uuid())
      .key("TransactItems")
      .begin_array();
}

void Transaction::add(std::string_view action, const Table& table, std::string_view member, const Item& item,
                      const Expressions& condition) {
  if (!subject_) subject_ = aws::table_subject(table.name());
  request_.begin_object().key(action).begin_object().member("TableName", table.name());
  write_item(request_.key(member), item);
  condition.write(request_);
  request_.end_object().end_object();
}

Task<bool> Transaction::commit() {
  aws::Call call{.operation = "TransactWriteItems",
                 .resource = "the application's tables",
                 .http = {.body = request_.end_array().end_object().take()},
                 .accept = {"TransactionCanceledException"},
                 .subject = subject_.value_or(aws::Subject()),
                 .iam_action = "ConditionCheckItem, PutItem and DeleteItem"};
  co_return (co_await client_.send(std::move(call))).error.empty();
}

}  // namespace tailrace::dynamodb
