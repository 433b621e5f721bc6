#pragma once

#include <string>
#include <string_view>

#include "base/runtime/runtime.hpp"
#include "tailrace/fan_out_consumers.hpp"

/// The name of a plain reader's consumer. It says which process registered it, so that another on the same machine can
/// tell for certain whether that one is still there.
namespace tailrace::kinesis {

inline constexpr std::string_view temporary_prefix = "tailrace-temporary-";

std::string new_temporary_name(Runtime& runtime);
Registrant registrant_of(std::string_view consumer_name, Runtime& runtime);

}  // namespace tailrace::kinesis
