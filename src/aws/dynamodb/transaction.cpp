#include "aws/dynamodb/transaction.hpp"

#include <array>

namespace tailrace::dynamodb {
namespace {

constexpr std::string_view cancellation = "TransactionCanceledException";

TransactionResult read_transaction_result(const aws::Reply& reply) {
  TransactionResult result{reply.error.empty(), reply.maybe_applied};
  if (result.applied) return result;
  const JsonDocument body(reply.http.body);
  for (const Json& each : body["CancellationReasons"].elements()) {
    TransactionResult::Reason& reason = result.reasons.emplace_back(std::string(each["Code"].text_or("None")));
    if (each["Message"]) reason.message = each["Message"].text();
  }
  return result;
}

}  // namespace

// With a token, a repeat of a transaction that was applied succeeds instead of failing its own conditions.
Transaction::Transaction(aws::Client& client) : client_(client) {
  request_.begin_object().member("ClientRequestToken", client.runtime().random_uuid());
  request_.key("TransactItems").begin_array();
}

void Transaction::add(const Table& table, const Write& write) {
  constexpr std::array<std::string_view, 4> actions{"Put", "Update", "Delete", "ConditionCheck"};  // By `Write::Kind`.
  if (!subject_) subject_ = aws::table_subject(table.name());
  request_.begin_object().key(actions.at(std::to_underlying(write.kind)));
  write.add_to(request_.begin_object().member("TableName", table.name()));
  request_.end_object().end_object();
}

Task<TransactionResult> Transaction::commit() {
  aws::Call call{.operation = "TransactWriteItems",
                 .resource = "the application's tables",
                 .http = {.body = request_.end_array().end_object().take()},
                 .accept = {cancellation},
                 .subject = subject_.value_or(aws::Subject()),
                 .iam_action = "ConditionCheckItem, PutItem and DeleteItem"};
  co_return read_transaction_result(co_await client_.send(std::move(call)));
}

Task<TransactionResult> Transaction::commit_in(Table& table, aws::RetryPolicy retry) {
  JsonWriter request = table.ask_for_capacity(std::move(request_.end_array()));
  const aws::Reply reply = co_await table.send("TransactWriteItems", std::move(request), retry, {cancellation});
  table.count_units(&aws::Usage::Units::written, JsonDocument(reply.http.body));
  co_return read_transaction_result(reply);
}

}  // namespace tailrace::dynamodb
