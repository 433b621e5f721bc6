#pragma once

#include <span>
#include <string>

#include "advisor/target_model.hpp"

namespace tailrace::keys {

/// Python that gives a value's shard as `calculated_shard` does, for each of the changes that is one. Empty if none is.
/// The first function is `shard_of`, and any others `shard_of_2` and so on.
std::string shard_python(const TargetModel& model, std::span<const KeyChange> changes);

}  // namespace tailrace::keys
