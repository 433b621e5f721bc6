#pragma once

#include <string>
#include <vector>

#include "consumer/multilang/providers.hpp"

namespace tailrace::multilang {

/// If the arguments are those that KCL's launchers give to `java`, returns their equivalent for `tailrace`, and
/// otherwise the arguments as they are.
std::vector<std::string> translate_java_command(std::vector<std::string> arguments);

/// Keeps the options that count here, logs the others, and throws at one that would choose another identity.
SystemProperties read_jvm_options(const std::vector<std::string>& options, const Logger& log);

/// As Java does, looks in the class path's folders first, and then takes the name as a path.
std::string find_properties_file(const std::string& name, const std::string& class_path);

}  // namespace tailrace::multilang
