#include "aws/backup.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace tailrace::aws {

bool dynamodb_is_at_aws(const Access& access) {
  const auto custom = access.endpoints.find(dynamodb.id);
  if (custom == access.endpoints.end()) return true;
  const std::string url = to_lower(custom->second);
  return std::ranges::any_of(std::array{".amazonaws.", ".amazonwebservices.", ".api.aws"},
                             [&url](const char* domain) { return url.contains(domain); });
}

}  // namespace tailrace::aws
