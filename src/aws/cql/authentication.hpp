#pragma once

#include <functional>
#include <string>

#include "aws/access.hpp"
#include "base/runtime/runtime.hpp"

namespace tailrace::cql {

/// One side of a SASL exchange, which each connection goes through if its server asks.
struct Authentication {
  std::string first_token;
  /// Empty if the mechanism has no challenge.
  std::function<Task<std::string>(std::string challenge)> answer{};
  /// Goes into the error if the server refuses the sign-in.
  std::string remedy{};
};

Authentication password_authentication(std::string_view username, std::string_view password);

/// `access` may block, and is not called until a server sends its challenge.
Authentication sigv4_authentication(Runtime& runtime, std::function<aws::Access()> access);

std::string sigv4_answer(std::string_view challenge, const aws::Credentials& credentials, std::string_view region,
                         WallTime time);

}  // namespace tailrace::cql
