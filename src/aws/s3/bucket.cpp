#include "aws/s3/bucket.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include "aws/service_error.hpp"
#include "base/bytes.hpp"
#include "base/runtime/backoff.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"

namespace tailrace::s3 {
namespace {

constexpr aws::RetryPolicy retry{.attempts = 6, .attempt_timeout = 2min, .deadline = 5min};

pugi::xml_document parse_xml(const aws::Reply& reply, std::string_view root) {
  pugi::xml_document document;
  const std::string& body = reply.http.body;
  if (!document.load_buffer(body.data(), body.size(), pugi::parse_default | pugi::parse_ws_pcdata_single) ||
      document.document_element().name() != root) {
    throw Error(Errc::corrupt_data, fmt::format("S3's reply is not a {}", root), "check the endpoint");
  }
  return document;
}

std::string text_of(pugi::xml_node parent, const char* name) { return parent.child_value(name); }

Object object_in(pugi::xml_node entry) {
  return {text_of(entry, "Key"), parse_number<uint64_t>(text_of(entry, "Size")).value_or(0)};
}

bool is_version_id(std::string_view id) { return !id.empty() && id != "null"; }

/// S3 gives an ETag for all that it stores. Status 200 without one is a proxy's page, and nothing has been stored.
std::string required_etag(const aws::Reply& reply) {
  if (const std::string_view etag = reply.http.header("etag"); !etag.empty()) return std::string(etag);
  throw Error(Errc::unavailable, "the reply to an upload is not S3's: it has no ETag",
              "check the endpoint and any proxy");
}

void set_body(HttpRequest& request, std::string body, HttpHeaders headers) {
  request.body = std::move(body);
  request.headers = std::move(headers);
  request.headers.emplace_back("Content-Type", "application/octet-stream");
}

/// A bucket with Object Lock refuses an upload that has no checksum. MD5 is the one that every other server with
/// S3's interface knows too, and that a multipart upload need not declare at its start or repeat at its end.
void set_body_with_checksum(HttpRequest& request, std::string body, HttpHeaders headers) {
  const Md5 digest = md5(body);
  headers.emplace_back("Content-MD5", to_base64({digest.data(), digest.size()}));
  set_body(request, std::move(body), std::move(headers));
}

}  // namespace

bool is_bucket_address(std::string_view address) { return to_lower(address).starts_with(scheme); }

void check_bucket_name(std::string_view name) {
  if (name.size() < 3 || name.size() > 63 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string_view::npos) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not the name of a bucket", name),
                "give the name alone: 3 to 63 lower-case letters, digits, dots and hyphens");
  }
}

Bucket::Bucket(aws::Client& client, std::string name) : client_(client), name_(std::move(name)) {
  check_bucket_name(name_);
}

aws::Call Bucket::call(std::string_view operation, std::string_view iam_action, std::string method,
                       std::string_view key, std::string_view query) const {
  std::string url;
  if (!key.empty()) {
    for (const std::string_view segment : split(key, '/')) url += "/" + url_escaped(segment);
  }
  if (!query.empty()) url += fmt::format("?{}", query);
  return {.operation = operation,
          .resource = fmt::format("bucket '{}'", name_),
          .http = {.method = std::move(method), .url = std::move(url)},
          .retry = retry,
          .subject = {"Bucket", name_},
          .iam_action = iam_action};
}

Task<> Bucket::put(std::string key, std::string body, HttpHeaders metadata) {
  aws::Call put = call("PutObject", "PutObject", "PUT", key);
  set_body_with_checksum(put.http, std::move(body), std::move(metadata));
  required_etag(co_await client_.send(std::move(put)));
}

Task<std::optional<std::string>> Bucket::get(std::string key, uint64_t offset, uint64_t length) {
  aws::Call get = call("GetObject", "GetObject and s3:ListBucket", "GET", key);
  get.http.headers.emplace_back("Range", fmt::format("bytes={}-{}", offset, offset + length - 1));
  get.accept = {"NoSuchKey", "InvalidRange"};
  aws::Reply reply = co_await client_.send(std::move(get));
  if (reply.error == "NoSuchKey") co_return std::nullopt;
  co_return reply.error.empty() ? std::move(reply.http.body) : std::string();
}

Task<std::string> Bucket::header(std::string key, std::string name) {
  const aws::Reply reply = co_await client_.send(call("HeadObject", "GetObject", "HEAD", key));
  co_return std::string(reply.http.header(name));
}

Task<Versioning> Bucket::remove(std::string key) {
  const aws::Reply reply = co_await client_.send(call("DeleteObject", "DeleteObject", "DELETE", key));
  if (reply.http.header("x-amz-delete-marker") != "true") co_return Versioning::off;
  co_return is_version_id(reply.http.header("x-amz-version-id")) ? Versioning::enabled : Versioning::suspended;
}

Task<std::vector<Object>> Bucket::list(std::string prefix) {
  std::vector<Object> objects;
  for (std::string next;;) {
    const std::string query = fmt::format("{}list-type=2&prefix={}", next, url_escaped(prefix));
    const pugi::xml_document page =
        parse_xml(co_await client_.send(call("ListObjectsV2", "ListBucket", "GET", "", query)), "ListBucketResult");
    const pugi::xml_node root = page.document_element();
    for (const pugi::xml_node each : root.children("Contents")) objects.push_back(object_in(each));
    if (text_of(root, "IsTruncated") != "true") co_return objects;
    next = fmt::format("continuation-token={}&", url_escaped(text_of(root, "NextContinuationToken")));
  }
}

Task<std::string> Bucket::default_kms_key() {
  aws::Call get = call("GetBucketEncryption", "GetEncryptionConfiguration", "GET", "", "encryption=");
  get.accept = {"ServerSideEncryptionConfigurationNotFoundError"};
  get.retry = {};  // A person waits for this.
  const aws::Reply reply = co_await client_.send(std::move(get));
  if (!reply.error.empty()) co_return "";
  const pugi::xml_document rules = parse_xml(reply, "ServerSideEncryptionConfiguration");
  co_return rules.select_node("//KMSMasterKeyID").node().child_value();
}

Task<Versioning> Bucket::versioning() {
  aws::Call get = call("GetBucketVersioning", "GetBucketVersioning", "GET", "", "versioning=");
  get.accept = {"NotImplemented"};  // Some other servers with S3's interface have no versions at all.
  const aws::Reply reply = co_await client_.send(std::move(get));
  if (!reply.error.empty()) co_return Versioning::off;
  const std::string status = text_of(parse_xml(reply, "VersioningConfiguration").document_element(), "Status");
  if (status.empty()) co_return Versioning::off;
  co_return status == "Suspended" ? Versioning::suspended : Versioning::enabled;
}

Task<> Bucket::list_versions(std::string prefix, std::function<void(const Version&)> on_version) {
  for (std::string key_marker, version_marker;;) {
    const std::string query = fmt::format("{}prefix={}&{}versions=", key_marker, url_escaped(prefix), version_marker);
    const pugi::xml_document page =
        parse_xml(co_await client_.send(call("ListObjectVersions", "ListBucketVersions", "GET", "", query)),
                  "ListVersionsResult");
    const pugi::xml_node root = page.document_element();
    for (const pugi::xml_node each : root.children("Version")) {
      on_version({object_in(each), text_of(each, "IsLatest") == "true", is_version_id(text_of(each, "VersionId"))});
    }
    if (text_of(root, "IsTruncated") != "true") co_return;
    key_marker = fmt::format("key-marker={}&", url_escaped(text_of(root, "NextKeyMarker")));
    // S3 refuses an empty version marker.
    const std::string version = text_of(root, "NextVersionIdMarker");
    version_marker = version.empty() ? "" : fmt::format("version-id-marker={}&", url_escaped(version));
  }
}

Task<Upload> Bucket::begin_upload(std::string key, HttpHeaders metadata) {
  aws::Call begin = call("CreateMultipartUpload", "PutObject", "POST", key, "uploads=");
  set_body(begin.http, "", std::move(metadata));
  const pugi::xml_document result = parse_xml(co_await client_.send(std::move(begin)), "InitiateMultipartUploadResult");
  co_return Upload{std::move(key), text_of(result.document_element(), "UploadId")};
}

Task<std::string> Bucket::upload_part(Upload upload, size_t number, std::string body) {
  const std::string query = fmt::format("partNumber={}&uploadId={}", number, url_escaped(upload.id));
  aws::Call put = call("UploadPart", "PutObject", "PUT", upload.key, query);
  set_body_with_checksum(put.http, std::move(body), {});
  co_return required_etag(co_await client_.send(std::move(put)));
}

Task<UploadEnd> Bucket::complete_upload(Upload upload, std::vector<std::string> etags) {
  std::string parts = "<CompleteMultipartUpload>";
  for (size_t index = 0; index < etags.size(); ++index) {
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1, etags[index]);
  }
  aws::Call complete =
      call("CompleteMultipartUpload", "PutObject", "POST", upload.key, "uploadId=" + url_escaped(upload.id));
  set_body(complete.http, parts + "</CompleteMultipartUpload>", {});
  complete.accept = {"NoSuchUpload"};

  // This call can fail with status 200, which the client does not retry.
  Backoff backoff(200ms, 5s);
  for (int attempts_left = retry.attempts;;) {
    const aws::Reply reply = co_await client_.send(complete);
    if (!reply.error.empty()) co_return UploadEnd::no_such_upload;
    if (reply.http.body.contains("<CompleteMultipartUploadResult")) co_return UploadEnd::completed;
    if (--attempts_left == 0) {
      throw Error(Errc::unavailable, fmt::format("S3 could not complete an upload to bucket '{}': {}", name_,
                                                 aws::parse_service_error(reply.http).type));
    }
    co_await client_.runtime().sleep(backoff.next(client_.runtime()));
  }
}

Task<> Bucket::abort_upload(Upload upload) {
  aws::Call abort =
      call("AbortMultipartUpload", "AbortMultipartUpload", "DELETE", upload.key, "uploadId=" + url_escaped(upload.id));
  abort.accept = {"NoSuchUpload"};
  co_await client_.send(std::move(abort));
}

// The prefix is applied here, because MinIO would take it for a whole key.
Task<std::vector<Upload>> Bucket::list_uploads(std::string prefix) {
  std::vector<Upload> uploads;
  for (std::string next;;) {
    const pugi::xml_document page = parse_xml(
        co_await client_.send(call("ListMultipartUploads", "ListBucketMultipartUploads", "GET", "", next + "uploads=")),
        "ListMultipartUploadsResult");
    const pugi::xml_node root = page.document_element();
    for (const pugi::xml_node each : root.children("Upload")) {
      Upload upload{text_of(each, "Key"), text_of(each, "UploadId")};
      if (upload.key.starts_with(prefix)) uploads.push_back(std::move(upload));
    }
    if (text_of(root, "IsTruncated") != "true") co_return uploads;
    next = fmt::format("key-marker={}&upload-id-marker={}&", url_escaped(text_of(root, "NextKeyMarker")),
                       url_escaped(text_of(root, "NextUploadIdMarker")));
  }
}

}  // namespace tailrace::s3
