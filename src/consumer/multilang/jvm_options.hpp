#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/logger.hpp"

namespace tailrace::multilang {

/// The `-Daws.*` options of a Java command line, by name.
using SystemProperties = std::map<std::string, std::string, std::less<>>;

/// Keeps the options that count here, logs the others, and throws at one that would choose another identity.
SystemProperties read_jvm_options(const std::vector<std::string>& options, const Logger& log);

}  // namespace tailrace::multilang
