#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include <curl/curl.h>

namespace asio {
class io_context;
}

namespace tailrace {

/// Has Asio wait for libcurl's sockets. A connection's socket stays with Asio between requests, which spares each of
/// them two system calls. That is safe only because libcurl opens and closes those sockets here.
class SocketWatcher {
 public:
  /// `event` is `CURL_CSELECT_IN` or `CURL_CSELECT_OUT`.
  using OnReady = std::function<void(curl_socket_t socket, int event)>;

  SocketWatcher(asio::io_context& io, OnReady on_ready) : io_(io), on_ready_(std::move(on_ready)) {}
  SocketWatcher(const SocketWatcher&) = delete;
  SocketWatcher& operator=(const SocketWatcher&) = delete;

  /// These two return and set `errno` as the system calls do.
  curl_socket_t open(const curl_sockaddr& address);
  int close(curl_socket_t socket);
  /// `what` is one of `CURL_POLL_`. The socket can also be one that libcurl has made by itself, as for a name look-up.
  void watch(curl_socket_t socket, int what);

 private:
  struct Watched;

  void await_readiness(const std::shared_ptr<Watched>& socket);
  void report(const std::weak_ptr<Watched>& weak, int event);

  asio::io_context& io_;
  OnReady on_ready_;
  std::unordered_set<curl_socket_t> opened_;
  std::unordered_map<curl_socket_t, std::shared_ptr<Watched>> watched_;
};

}  // namespace tailrace
