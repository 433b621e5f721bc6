#include "tailrace/error.hpp"

#include <utility>

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace tailrace {
namespace {

/// Returns the text of `what()`. It takes the secrets out of its arguments too, since `cause()` and `remedy()` return
/// those, and callers build other messages from them.
std::string scrub_and_join(std::string& cause, std::string& remedy) {
  cause = without_secrets(cause);
  if (remedy.empty()) return printable(cause);
  remedy = without_secrets(remedy);
  return printable(cause + "; " + remedy);
}

}  // namespace

Error::Error(Errc code, std::string cause, std::string remedy, std::string service_code)
    : std::runtime_error(scrub_and_join(cause, remedy)),
      code_(code),
      details_(std::make_shared<Details>(std::move(cause), std::move(remedy), std::move(service_code))) {}

}  // namespace tailrace
