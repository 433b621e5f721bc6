#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"

namespace tailrace {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

/// Asks the transport to sign a request with SigV4.
struct Signing {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region;
  std::string service;
  WallTime time;
};

/// Takes a successful reply's body as it arrives.
class BodySink {
 public:
  virtual ~BodySink() = default;

  /// While it has none, the connection is not read, and the question is repeated every few milliseconds.
  virtual bool has_room() const = 0;
  virtual void take(std::string_view bytes) = 0;
};

struct HttpRequest {
  std::string method = "POST";
  std::string url;
  HttpHeaders headers;
  std::string body;
  std::optional<Signing> signing;
  /// For the whole exchange, connecting included.
  Duration timeout = 10s;
  /// If set, asked before a successful reply's body grows to this many bytes. Saying no abandons the reply.
  std::function<bool(size_t bytes)> admit;
  /// If set, the request goes over HTTP/2, and a successful reply's body goes here. It must outlive the request.
  BodySink* sink = nullptr;
  /// Whether `https_proxy` and its like apply.
  bool may_use_proxy = true;
};

struct HttpResponse {
  enum class Outcome {
    answered,
    not_sent,      ///< No connection was made, so the request had no effect.
    untrusted,     ///< The server's certificate did not verify. The request was not sent.
    interrupted,   ///< A timeout or a broken connection. The request may have taken effect, or may yet.
    not_admitted,  ///< `admit` refused `refused_bytes`.
  };

  /// A body has this much spare capacity behind it, which lets simdjson read it in place.
  static constexpr size_t body_padding = 64;
  /// Above the largest reply of any call that we make.
  static constexpr size_t max_body_bytes = size_t{256} << 20;

  Outcome outcome = Outcome::answered;
  int status = 0;
  /// Names are in lower case.
  HttpHeaders headers;
  std::string body;
  /// The Date header.
  std::optional<WallTime> server_time;
  /// Why there was no answer.
  std::string failure;
  size_t refused_bytes = 0;
  /// Set if the fault lies in this process, as when it has run out of descriptors. `Runtime::fetch` throws it.
  std::exception_ptr local_failure{};

  std::string_view header(std::string_view lower_case_name) const {
    for (const auto& [name, value] : headers) {
      if (name == lower_case_name) return value;
    }
    return {};
  }
};

}  // namespace tailrace
