#include "cli/http_server.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <map>
#include <ranges>
#include <thread>
#include <vector>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include "cli/command.hpp"
#include "tailrace/process.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr size_t max_connections = 512;
constexpr size_t max_url_bytes = size_t{8} << 10;
constexpr size_t max_request_bytes = size_t{16} << 10;
constexpr auto time_for_request = 2s;
constexpr auto time_for_reply = 10s;
constexpr auto pause_after_failed_accept = 50ms;

/// Clients must not use up the descriptors that the worker needs for its leases.
size_t connection_limit() {
  rlimit files{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<rlim_t>(files.rlim_cur / 4, 1, max_connections);
}

std::string_view reason_phrase(int status) {
  static const std::map<int, std::string_view> phrases = {
      {200, "OK"},
      {400, "Bad Request"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {414, "URI Too Long"},
      {431, "Request Header Fields Too Large"},
      {503, "Service Unavailable"},
  };
  return phrases.at(status);
}

std::string reply_head(const HttpServer::Reply& reply) {
  return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}Connection: close\r\n\r\n",
                     reply.status, reason_phrase(reply.status), reply.content_type, reply.body->size(),
                     reply.status == 405 ? "Allow: GET, HEAD\r\n" : "");
}

/// Only the request line matters: no header changes the answer, and a body is never read.
HttpServer::Reply answer_request(std::string_view request, const HttpServer::Handler& handler) {
  const auto words = trimmed(request.substr(0, request.find('\n'))) | std::views::split(' ') |
                     std::ranges::to<std::vector<std::string>>();
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return HttpServer::Reply::line(400, "that is not HTTP/1");
  if (words[0] != "GET" && words[0] != "HEAD") return HttpServer::Reply::line(405, "only GET and HEAD are served");
  if (words[1].size() > max_url_bytes) return HttpServer::Reply::line(414, "a URL may take 8 KiB");
  std::string_view path = std::string_view(words[1]).substr(0, words[1].find('?'));
  // A proxy may send the whole URL.
  if (constexpr std::string_view scheme = "http://"; path.starts_with(scheme))
    path.remove_prefix(std::min(path.find('/', scheme.size()), path.size()));
  return handler(path);
}

}  // namespace

class HttpServer::State {
 public:
  State(const std::string& host, uint16_t port, Handler handler) : handler_(std::move(handler)) {
    bind(host, port);
    port_ = acceptor_.local_endpoint().port();
    accept_next();
    thread_ = std::jthread([this] { io_.run(); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { io_.stop(); }

  uint16_t port() const { return port_; }

 private:
  struct Connection {
    explicit Connection(tcp::socket accepted) : socket(std::move(accepted)), deadline(socket.get_executor()) {}

    tcp::socket socket;
    asio::steady_timer deadline;
    std::array<char, 1024> incoming{};
    std::string request;
    std::string head;
    Reply reply;
  };
  using ConnectionPtr = std::shared_ptr<Connection>;

  void bind(const std::string& host, uint16_t port) {
    std::error_code failure;
    const auto found = tcp::resolver(io_).resolve(host, std::to_string(port), tcp::resolver::numeric_service, failure);
    for (const auto& address : found) {
      try {
        // This sets SO_REUSEADDR, and not SO_REUSEPORT, with which two workers on one port would share the scrapes.
        tcp::acceptor acceptor(io_, address.endpoint().protocol());
        acceptor.set_option(tcp::acceptor::reuse_address(true));
        if (address.endpoint().address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
        acceptor.bind(address);
        acceptor.listen();
        ::fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
        acceptor_ = std::move(acceptor);
        return;
      } catch (const std::system_error& error) {
        failure = error.code();
      }
    }
    throw find_shortage().value_or(
        Error(Errc::io,
              fmt::format("cannot listen on port {} of {}: {}", port, host,
                          found.empty() ? "it is no address of this machine" : failure.message()),
              "give --listen another"));
  }

  void accept_next() {
    acceptor_.async_accept([this](std::error_code failure, tcp::socket socket) {
      if (!failure) {
        admit(std::move(socket));
        return accept_next();
      }
      // Descriptors have most likely run out, so the oldest connection gives up its own.
      if (!connections_.empty()) close(connections_.front());
      pause_.expires_after(pause_after_failed_accept);
      pause_.async_wait([this](std::error_code) { accept_next(); });
    });
  }

  void admit(tcp::socket socket) {
    if (connections_.size() >= limit_) close(connections_.front());
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    const ConnectionPtr connection = connections_.emplace_back(std::make_shared<Connection>(std::move(socket)));
    close_after(connection, time_for_request);
    read_request(connection);
  }

  /// By value, because the list's own element is often the one given.
  void close(ConnectionPtr connection) {  // NOLINT(performance-unnecessary-value-param)
    std::error_code ignored;
    std::ignore = connection->socket.close(ignored);
    connection->deadline.cancel();
    connections_.remove(connection);
  }

  void close_after(const ConnectionPtr& connection, std::chrono::seconds time) {
    connection->deadline.expires_after(time);
    connection->deadline.async_wait([this, connection](std::error_code cancelled) {
      if (!cancelled) close(connection);
    });
  }

  void read_request(const ConnectionPtr& connection) {
    const auto on_bytes = [this, connection](std::error_code failure, size_t count) {
      if (failure) return close(connection);
      std::string& request = connection->request.append(connection->incoming.data(), count);
      if (request.contains("\n\r\n") || request.contains("\n\n")) {
        send(connection, answer_request(trimmed(request), handler_));
      } else if (request.size() >= max_request_bytes) {
        send(connection, Reply::line(431, "a request may take 16 KiB"));
      } else {
        read_request(connection);
      }
    };
    connection->socket.async_read_some(asio::buffer(connection->incoming), on_bytes);
  }

  void send(const ConnectionPtr& connection, Reply reply) {
    close_after(connection, time_for_reply);
    connection->head = reply_head(reply);
    connection->reply = std::move(reply);
    const std::string_view body =
        trimmed(connection->request).starts_with("HEAD ") ? std::string_view() : *connection->reply.body;
    const std::array<asio::const_buffer, 2> parts{asio::buffer(connection->head), asio::buffer(body)};
    asio::async_write(connection->socket, parts, [this, connection](std::error_code failure, size_t) {
      if (!failure) std::ignore = connection->socket.shutdown(tcp::socket::shutdown_send, failure);
      if (failure) return close(connection);
      close_after(connection, time_for_request);
      discard_rest(connection);
    });
  }

  /// Closing with bytes unread would reset the connection, and the client could lose the reply.
  void discard_rest(const ConnectionPtr& connection) {
    connection->socket.async_read_some(
        asio::buffer(connection->incoming),
        [this, connection](std::error_code ended, size_t) { ended ? close(connection) : discard_rest(connection); });
  }

  Handler handler_;
  size_t limit_ = connection_limit();
  uint16_t port_ = 0;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  /// The oldest first.
  std::list<ConnectionPtr> connections_;
  std::jthread thread_;
};

HttpServer::Reply HttpServer::Reply::line(int status, std::string_view text) {
  return {status, std::make_shared<const std::string>(printable(text) + '\n')};
}

HttpServer::HttpServer(const std::string& host, uint16_t port, Handler handler)
    : state_(std::make_unique<State>(host, port, std::move(handler))) {}

HttpServer::~HttpServer() = default;

uint16_t HttpServer::port() const { return state_->port(); }

}  // namespace tailrace::cli
