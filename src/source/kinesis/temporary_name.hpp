#pragma once

#include <string>
#include <string_view>

#include "base/runtime/runtime.hpp"

/// The name of a plain reader's consumer. It says which process registered it, so that another on the same machine can
/// tell for certain whether that one is still there.
namespace tailrace::kinesis {

inline constexpr std::string_view temporary_prefix = "tailrace-temporary-";

enum class Registrant {
  /// The consumer is not a temporary one.
  application,
  alive,
  dead,
  /// It is on another machine or in another container, or is of release 0.1.0, whose names are only random.
  unknown,
};

std::string new_temporary_name(Runtime& runtime);
Registrant registrant_of(std::string_view consumer_name, Runtime& runtime);

}  // namespace tailrace::kinesis
