#include "base/runtime/socket_watcher.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <unistd.h>

namespace tailrace {

struct SocketWatcher::Watched {
  Watched(asio::io_context& io, curl_socket_t socket) : descriptor(io, socket) {}
  ~Watched() { descriptor.release(); }

  asio::posix::stream_descriptor descriptor;
  /// `CURL_POLL_IN` and `CURL_POLL_OUT`: what libcurl has asked for, and what Asio is already waiting for.
  int wanted = 0;
  int awaited = 0;
};

curl_socket_t SocketWatcher::open(const curl_sockaddr& address) {
  const curl_socket_t socket = ::socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
  if (socket >= 0) opened_.insert(socket);
  return socket;
}

int SocketWatcher::close(curl_socket_t socket) {
  watched_.erase(socket);
  opened_.erase(socket);
  return ::close(socket);
}

void SocketWatcher::watch(curl_socket_t socket, int what) {
  if (what == CURL_POLL_REMOVE && !opened_.contains(socket)) {
    watched_.erase(socket);
    return;
  }
  std::shared_ptr<Watched>& watched = watched_[socket];
  if (!watched) watched = std::make_shared<Watched>(io_, socket);
  watched->wanted = what == CURL_POLL_REMOVE ? 0 : what;
  await_readiness(watched);
}

void SocketWatcher::await_readiness(const std::shared_ptr<Watched>& socket) {
  static_assert(CURL_POLL_IN == CURL_CSELECT_IN && CURL_POLL_OUT == CURL_CSELECT_OUT);
  using Descriptor = asio::posix::stream_descriptor;
  for (const int event : {CURL_POLL_IN, CURL_POLL_OUT}) {
    if ((socket->wanted & ~socket->awaited & event) == 0) continue;
    socket->awaited |= event;
    socket->descriptor.async_wait(event == CURL_POLL_IN ? Descriptor::wait_read : Descriptor::wait_write,
                                  [this, event, weak = std::weak_ptr(socket)](auto) { report(weak, event); });
  }
}

void SocketWatcher::report(const std::weak_ptr<Watched>& weak, int event) {
  curl_socket_t descriptor = CURL_SOCKET_BAD;
  if (const auto socket = weak.lock()) {
    socket->awaited &= ~event;
    if (socket->wanted != 0) descriptor = socket->descriptor.native_handle();
  }
  // libcurl may now close the socket and open another under the same number. The old one must leave Asio at that
  // moment, so we must not be holding it.
  if (descriptor != CURL_SOCKET_BAD) on_ready_(descriptor, event);
  if (const auto socket = weak.lock()) await_readiness(socket);
}

}  // namespace tailrace
