#include "tables/items/space_survey.hpp"

#include <fmt/format.h>

namespace tailrace::items {

Task<> SpaceSurvey::look(s3::Bucket bucket, std::string prefix, std::map<std::string, uint64_t> doomed) {
  folder_ = fmt::format("s3://{}/{}", bucket.name(), prefix);
  for (const auto& [key, bytes] : doomed) doomed_bytes_ += bytes;
  const Result<s3::Versioning> versioning = co_await attempt(bucket.versioning());
  if (!versioning) {
    failure_ = versioning.error().what();
    co_return;
  }
  versioning_ = *versioning;
  if (versioning_ == s3::Versioning::off) co_return;

  Listed listed;
  const auto count = [&](const s3::Version& version) {
    if (!version.is_current) {
      listed.old_bytes += version.object.bytes;
    } else if (!version.has_id && doomed.contains(version.object.key)) {
      listed.unversioned_bytes += version.object.bytes;
    }
  };
  if (const Result<> done = co_await attempt(bucket.list_versions(prefix, count))) {
    listed_ = listed;
  } else {
    failure_ = done.error().what();
  }
}

void SpaceSurvey::note_delete(s3::Versioning shown) {
  // The lack of a marker proves nothing: MinIO does not report those that it adds while versioning is suspended.
  if (shown != s3::Versioning::off) versioning_ = shown;
}

BucketSpace SpaceSurvey::result() const {
  using enum BucketSpace::Versioning;
  if (versioning_ == s3::Versioning::off) {
    return {.folder = folder_, .object_bytes = doomed_bytes_, .freed_bytes = doomed_bytes_};
  }
  BucketSpace space{.folder = folder_,
                    .versioning = unknown,
                    .object_bytes = doomed_bytes_,
                    .freed_bytes = std::nullopt,
                    .old_version_bytes = std::nullopt,
                    .failure = failure_};
  if (versioning_) space.versioning = versioning_ == s3::Versioning::enabled ? enabled : suspended;
  if (space.versioning == enabled || doomed_bytes_ == 0) {
    space.freed_bytes = 0;
  } else if (listed_) {
    // While versioning is suspended, the marker takes the place of the version that has no id.
    space.freed_bytes = std::min(listed_->unversioned_bytes, doomed_bytes_);
  }
  if (listed_) space.old_version_bytes = listed_->old_bytes + doomed_bytes_ - space.freed_bytes.value_or(0);
  return space;
}

}  // namespace tailrace::items
