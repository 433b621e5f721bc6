// Plain calls to S3, for the item store's objects and the sinks' dead letters.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "aws/client.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::s3 {

struct Upload {
  std::string key;
  std::string id;
};

struct Object {
  std::string key;
  uint64_t bytes = 0;

  auto operator<=>(const Object&) const = default;
};

/// A version of an object, and not a delete marker.
struct Version {
  Object object;
  bool is_current = false;
  /// Only what is written while versioning is enabled gets a version id.
  bool has_id = false;
};

/// No call here gives `unknown`.
using Versioning = BucketSpace::Versioning;

enum class UploadEnd {
  completed,
  /// S3 does not know the upload. It was aborted, or completed by an attempt whose reply was lost.
  no_such_upload,
};

inline constexpr std::string_view scheme = "s3://";

/// Whether it begins with the scheme, in any case.
bool is_bucket_address(std::string_view address);

/// Throws `Errc::invalid_argument` unless S3 allows the name.
void check_bucket_name(std::string_view name);

/// The calls on one bucket. Metadata is given as `x-amz-meta-` headers, in printable ASCII.
class Bucket {
 public:
  static constexpr size_t max_parts = 10'000;

  Bucket(aws::Client& client, std::string name);

  const std::string& name() const { return name_; }

  Task<> put(std::string key, std::string body, HttpHeaders metadata = {});
  /// Nothing if there is no such object. `length` must not be zero.
  Task<std::optional<std::string>> get(std::string key, uint64_t offset, uint64_t length);
  /// The value of one of the object's headers, whose name is in lower case. Empty if it has no such header.
  Task<std::string> header(std::string key, std::string name);
  /// Returns what the reply shows of the bucket's versioning: `off`, unless the delete has only added a marker.
  Task<Versioning> remove(std::string key);
  Task<std::vector<Object>> list(std::string prefix);

  /// The KMS key that encrypts new objects by default. Empty if there is none.
  Task<std::string> default_kms_key();
  Task<Versioning> versioning();
  Task<> list_versions(std::string prefix, std::function<void(const Version&)> on_version);

  Task<Upload> begin_upload(std::string key, HttpHeaders metadata);
  /// Parts are numbered from 1. Returns the part's ETag.
  Task<std::string> upload_part(Upload upload, size_t number, std::string body);
  Task<UploadEnd> complete_upload(Upload upload, std::vector<std::string> etags);
  Task<> abort_upload(Upload upload);
  Task<std::vector<Upload>> list_uploads(std::string prefix);

 private:
  aws::Call call(std::string_view operation, std::string_view iam_action, std::string method, std::string_view key,
                 std::string_view query = {}) const;

  aws::Client& client_;
  std::string name_;
};

}  // namespace tailrace::s3
