#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "tailrace/requirements.hpp"

namespace tailrace {

/// What went wrong, for programs to branch on. Later releases may add codes.
enum class Errc {
  invalid_argument,  ///< An option, setting or input is wrong. Trying again will not help.
  not_found,         ///< The stream, table, bucket or item does not exist.
  no_credentials,    ///< No AWS credentials were found, or the service rejected them.
  access_denied,     ///< The credentials lack a permission.
  throttled,         ///< The service asked us to slow down, and retries ran out.
  unavailable,       ///< The network or the service failed, and retries ran out. A write may have been applied.
  rejected,          ///< The service refused the request for another reason; see `service_code()`.
  condition_failed,  ///< A condition on a write did not hold.
  conflict,          ///< What is stored belongs to something else, or another process is in the way.
  lease_lost,        ///< This worker no longer holds the shard.
  limit_exceeded,    ///< Something is larger or deeper than a stated limit.
  corrupt_data,      ///< A reply or a stored item is malformed.
  io,                ///< A local file or pipe failed.
  handler_failed,    ///< The application's own code threw.
  records_lost,      ///< Records left the stream before they were read, and `onAgedOutRecords` is `stop`.
  internal,          ///< Tailrace found a bug of its own, and stopped before it could do harm.
};

/// The one exception type of the library. `what()` is a single line: the cause, then the remedy if there is one.
class Error : public std::runtime_error {
 public:
  Error(Errc code, std::string cause, std::string remedy = {}, std::string service_code = {});

  Errc code() const noexcept { return code_; }
  const std::string& cause() const noexcept { return details_->cause; }
  const std::string& remedy() const noexcept { return details_->remedy; }
  /// The service's own name for the failure, such as `ResourceNotFoundException`. Empty if no service answered.
  const std::string& service_code() const noexcept { return details_->service_code; }

 private:
  struct Details {
    std::string cause;
    std::string remedy;
    std::string service_code;
  };

  Errc code_;
  /// Shared, so that copying an exception cannot throw another.
  std::shared_ptr<const Details> details_;
};

}  // namespace tailrace
