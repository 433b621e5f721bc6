#pragma once

#include <string>
#include <vector>

#include "advisor/target_model.hpp"

namespace tailrace::keys {

/// The requests to a key that has the sink's write shards, as they would be without those.
struct Unsharded {
  /// `change` reshards that key.
  Unsharded(const TargetModel& model, const Traffic& traffic, const KeyChange& change);

  /// In the order of their keys, which are positions in `keys`.
  std::vector<Request> requests;
  std::vector<std::string> keys;
};

}  // namespace tailrace::keys
