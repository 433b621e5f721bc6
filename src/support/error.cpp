#include "tailrace/error.hpp"

#include <utility>

#include "support/text.hpp"

namespace tailrace {

Error::Error(Errc code, std::string cause, std::string remedy, std::string service_code)
    : std::runtime_error(printable(remedy.empty() ? cause : cause + "; " + remedy)),
      code_(code),
      cause_(std::move(cause)),
      remedy_(std::move(remedy)),
      service_code_(std::move(service_code)) {}

}  // namespace tailrace
