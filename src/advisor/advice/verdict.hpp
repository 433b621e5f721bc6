#pragma once

#include <string>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// From all else in the report. It says that no change is needed only if nothing is wrong with any part.
std::string overall_verdict(const Report& report);

}  // namespace tailrace::keys
