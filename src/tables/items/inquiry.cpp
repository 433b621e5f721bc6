#include "tables/items/inquiry.hpp"

namespace tailrace::items {

Task<JsonDocument> ask(aws::Client& client, std::string_view operation, std::string resource, Members members) {
  JsonWriter request;
  request.begin_object();
  aws::Subject subject;
  for (const auto& [name, text] : members) {
    if (!text.empty()) request.member(name, text);
    if (name == "TableName") subject = aws::table_subject(text);
  }
  aws::Call call{.operation = operation,
                 .resource = std::move(resource),
                 .http = {.body = request.end_object().take()},
                 .subject = std::move(subject)};
  const aws::Reply reply = co_await client.send(std::move(call));
  co_return JsonDocument(reply.http.body);
}

Task<std::optional<JsonDocument>> ask_if_present(aws::Client& client, std::string_view operation, std::string resource,
                                                 Members members, std::string_view absent) {
  for (bool again = false;; again = true) {
    const Result<JsonDocument> reply = co_await attempt(ask(client, operation, resource, members));
    if (reply) co_return *reply;
    if (reply.error().service_code() != absent) throw Error(reply.error());
    if (again) co_return std::nullopt;
    co_await client.runtime().sleep(2s);
  }
}

}  // namespace tailrace::items
