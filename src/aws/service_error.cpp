#include "aws/service_error.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <pugixml.hpp>

#include "aws/cbor.hpp"
#include "base/json.hpp"

namespace tailrace::aws {
namespace {

Errc classify(std::string_view type, int status) {
  const auto is = [type](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [type](std::string_view prefix) { return type.starts_with(prefix); });
  };
  if (is({"ProvisionedThroughputExceeded", "Throttling", "LimitExceeded", "RequestLimitExceeded", "KMSThrottling",
          "SlowDown", "TransactionConflict", "TransactionInProgress", "ReplicatedWriteConflict"}) ||
      status == 429) {
    return Errc::throttled;
  }
  if (status >= 500 || is({"InternalFailure", "InternalServerError", "RequestTimeout", "IDPCommunicationError"}))
    return Errc::unavailable;
  // An upload was damaged on its way to S3.
  if (is({"BadDigest", "XAmzContentSHA256Mismatch"})) return Errc::unavailable;
  if (is({"ExpiredToken", "UnrecognizedClient", "InvalidClientTokenId", "InvalidAccessKeyId", "InvalidToken",
          "InvalidSignature", "SignatureDoesNotMatch", "IncompleteSignature", "MissingAuthenticationToken",
          "AuthFailure", "RequestTimeTooSkewed", "RequestExpired"})) {
    return Errc::no_credentials;
  }
  if (is({"AccessDenied", "KMSAccessDenied", "NotAuthorized"}) || status == 403) return Errc::access_denied;
  if (is({"ResourceNotFound", "NoSuch"})) return Errc::not_found;
  // Callers delete and create things on the strength of "not found", so only the service's own code may say that.
  // A bare 404 comes from a proxy or a load balancer that did not reach the service.
  if (type == "HTTP 404") return Errc::unavailable;
  if (is({"ConditionalCheckFailed", "PreconditionFailed"})) return Errc::condition_failed;
  return Errc::rejected;
}

/// The text of the first element of that name, even in a document that is cut short. Empty if there is none.
std::string xml_text(std::string_view xml, std::string_view tag) {
  pugi::xml_document document;
  document.load_buffer(xml.data(), xml.size());  // After an error it still holds all that came before.
  return document.find_node([tag](pugi::xml_node node) { return node.name() == tag; }).child_value();
}

}  // namespace

ServiceError parse_service_error(const HttpResponse& response) {
  ServiceError error;
  try {
    std::string text = response.body;
    const JsonDocument body(is_cbor(text) ? CborReader(text).as_json() : text);
    error.type = body["__type"].text_or("");
    error.message = body["message"].text_or(body["Message"].text_or(""));
  } catch (const Error&) {
    error.type = xml_text(response.body, "Code");
    error.message = xml_text(response.body, "Message");
    error.region = xml_text(response.body, "Region");
  }
  if (const std::string_view named = response.header("x-amzn-errortype"); !named.empty()) error.type = named;
  if (const std::string_view named = response.header("x-amz-bucket-region"); !named.empty()) error.region = named;
  // A type can come as `NAMESPACE#TYPE`, or as `TYPE:URL`.
  error.type.erase(0, error.type.find('#') + 1);
  error.type = error.type.substr(0, error.type.find(':'));
  if (error.type.empty()) error.type = fmt::format("HTTP {}", response.status);
  error.code = classify(error.type, response.status);
  return error;
}

}  // namespace tailrace::aws
