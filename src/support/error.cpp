#include "tailrace/error.hpp"

#include <utility>

#include "support/text.hpp"

namespace tailrace {

Error::Error(Errc code, std::string cause, std::string remedy, std::string service_code)
    : std::runtime_error(printable(remedy.empty() ? cause : cause + "; " + remedy)),
      code_(code),
      details_(std::make_shared<Details>(std::move(cause), std::move(remedy), std::move(service_code))) {}

}  // namespace tailrace
