#include "aws/caller_identity.hpp"

#include <pugixml.hpp>

namespace tailrace::aws {

Task<CallerIdentity> get_caller_identity(Client& sts_client) {
  Call call{.operation = "GetCallerIdentity",
            .resource = "the caller",
            .http = {.headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                     .body = "Action=GetCallerIdentity&Version=2011-06-15"}};
  const Reply reply = co_await sts_client.send(std::move(call));
  pugi::xml_document document;
  document.load_buffer(reply.http.body.data(), reply.http.body.size());
  const std::string arn = document.document_element().child("GetCallerIdentityResult").child_value("Arn");
  if (arn.empty()) throw Error(Errc::corrupt_data, "STS's reply names no identity", "check the endpoint");
  co_return CallerIdentity{arn, reply.http.server_time};
}

}  // namespace tailrace::aws
