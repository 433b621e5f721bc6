#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/json.hpp"

namespace tailrace::simulation {

/// An error reply, which a fake service throws.
struct Refusal : std::exception {
  Refusal(std::string error_type, std::string error_message)
      : type(std::move(error_type)), message(std::move(error_message)) {}
  const char* what() const noexcept override { return message.c_str(); }

  std::string type;
  std::string message;
  /// One more member for the reply's body, and its value as JSON.
  std::string detail_name;
  std::string detail;
};

[[noreturn]] inline void refuse_as_invalid(std::string message) {
  throw Refusal("ValidationException", std::move(message));
}

[[noreturn]] inline void refuse_argument(std::string message) {
  throw Refusal("InvalidArgumentException", std::move(message));
}

/// The body of a streamed reply. Each call gives what has become due, which may be nothing, and at the end no value.
using BodySource = std::function<std::optional<std::string>()>;

/// Puts a JSON document in the encoding that the request asked for.
using Encode = std::function<std::string(std::string json)>;

/// A service that speaks AWS's JSON protocol.
class Service {
 public:
  virtual ~Service() = default;
  /// Returns the reply's body, or throws a Refusal. `caller` names the process that asks.
  virtual std::string call(std::string_view operation, Json request, std::string_view caller) = 0;
  /// The same for a request whose reply is streamed.
  virtual BodySource open(std::string_view operation, Json /*request*/, const Encode& /*encode*/) {
    throw Refusal("UnknownOperationException", "The fake does not stream " + std::string(operation));
  }
};

}  // namespace tailrace::simulation
