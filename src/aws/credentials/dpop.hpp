#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tailrace::aws {

/// The `DPoP` header of RFC 9449 for a POST to `url`: a signed token that proves that we hold this P-256 key.
/// Throws `Errc::corrupt_data` if it is not such a key in PEM.
std::string dpop_proof(std::string_view private_key, std::string_view url, WallTime now);

}  // namespace tailrace::aws
