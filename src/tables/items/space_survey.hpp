#pragma once

#include <map>

#include "aws/s3/bucket.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::items {

/// Works out what the collector's deletes free. In a bucket that keeps versions a delete only adds a marker, and the
/// object stays as an old version, which is still billed.
///
/// The collector never deletes a version. Whoever turned versioning on counts on being able to undo a delete, a backup
/// or a replica of the bucket may be made from the versions, and Object Lock may forbid it.
class SpaceSurvey {
 public:
  /// Must come before the deletes. `doomed` has the size of each object that is to go, by key. A question that fails
  /// only leaves its answer unknown.
  Task<> look(s3::Bucket bucket, std::string prefix, std::map<std::string, uint64_t> doomed);
  /// Takes what `Bucket::remove` returned, which needs no permission of its own.
  void note_delete(s3::Versioning shown);
  BucketSpace result() const;

 private:
  std::string folder_;
  uint64_t doomed_bytes_ = 0;
  std::optional<s3::Versioning> versioning_;
  std::string failure_;

  struct Listed {
    uint64_t old_bytes = 0;
    /// Of the doomed objects that were written while versioning was not enabled.
    uint64_t unversioned_bytes = 0;
  };
  std::optional<Listed> listed_;
};

}  // namespace tailrace::items
