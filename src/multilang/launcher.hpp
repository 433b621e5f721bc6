#pragma once

#include <string>
#include <vector>

namespace tailrace::multilang {

/// If the arguments are those that KCL's launchers give to `java`, returns their equivalent for `tailrace`, and
/// otherwise the arguments as they are.
std::vector<std::string> translate_java_command(std::vector<std::string> arguments);

/// As Java does, looks in the class path's folders first, and then takes the name as a path.
std::string find_properties_file(const std::string& name, const std::string& class_path);

}  // namespace tailrace::multilang
