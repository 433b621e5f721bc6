#pragma once

#include <string>
#include <string_view>

/// CloudWatch refuses a whole request for one name that is not printable ASCII, or is blank or too long. These return
/// a name that it takes as it is. Any other is percent-encoded, cut to fit, and ends in `~` and a hash of the
/// original, so that names which differ still do.
namespace tailrace::cloudwatch {

std::string as_dimension_value(std::string_view text);
std::string as_namespace(std::string_view text);

}  // namespace tailrace::cloudwatch
