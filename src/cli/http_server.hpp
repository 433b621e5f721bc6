#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tailrace::cli {

/// Answers GET and HEAD, one request on each connection, on a single thread of its own that never waits for a client.
/// At its limit of connections, a new one takes the place of the oldest.
class HttpServer {
 public:
  struct Reply {
    static Reply line(int status, std::string_view text);

    int status = 200;
    std::shared_ptr<const std::string> body;
    std::string_view content_type = "text/plain; charset=utf-8";
  };
  /// Called on the server's thread, with the path and without the query.
  using Handler = std::function<Reply(std::string_view path)>;

  /// Port 0 takes any free one. Throws if the address cannot be bound.
  HttpServer(const std::string& host, uint16_t port, Handler handler);
  ~HttpServer();

  uint16_t port() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace::cli
