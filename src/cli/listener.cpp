#include "cli/listener.hpp"

#include <system_error>
#include <thread>

#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>

#include "support/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t most_threads = 16;
constexpr size_t most_waiting = 64;
constexpr time_t seconds_for_request = 2;

struct ListenAddress {
  std::string host;
  uint16_t port;
};

ListenAddress parse_listen_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port || host.empty() || (host.contains(':') && !bracketed)) {
    throw Error(Errc::invalid_argument, fmt::format("--listen takes HOST:PORT, not '{}'", text),
                "write 127.0.0.1:9464 for this machine alone, or 0.0.0.0:9464 or [::]:9464 for every interface");
  }
  return {std::string(host), *port};
}

void reply_with_line(httplib::Response& response, int status, std::string_view line) {
  response.status = status;
  response.set_content(printable(line) + '\n', "text/plain; charset=utf-8");
}

void tell_health(httplib::Response& response, const std::string& why_not) {
  reply_with_line(response, why_not.empty() ? 200 : 503, why_not.empty() ? "ok" : why_not);
}

}  // namespace

class Listener::Server final : public httplib::Server {
 public:
  explicit Server(std::shared_ptr<const consumer::Board> board) : board_(std::move(board)) {
    new_task_queue = [] { return new httplib::ThreadPool(1, most_threads, most_waiting); };
    // Not the default SO_REUSEPORT, with which two workers on one port would each get some of the scrapes.
    set_socket_options([](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_payload_max_length(0);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      answer(request, response);
      return HandlerResponse::Handled;
    });
  }
  ~Server() override { stop(); }

  /// Returns the port.
  int start(const ListenAddress& address) {
    errno = 0;
    int port = address.port;
    if (port == 0) {
      port = bind_to_any_port(address.host);
    } else if (!bind_to_port(address.host, port)) {
      port = -1;
    }
    if (const int cause = errno; port < 0) {
      const bool was_found = cause == EADDRINUSE || cause == EADDRNOTAVAIL || cause == EACCES;
      throw Error(Errc::io,
                  fmt::format("cannot listen on port {} of {}: {}", address.port, address.host,
                              was_found ? std::generic_category().message(cause) : "it is no address of this machine"),
                  "give --listen another");
    }
    thread_ = std::jthread([this] { listen_after_bind(); });
    wait_until_ready();
    return port;
  }

 private:
  void answer(const httplib::Request& request, httplib::Response& response) const {
    const auto snapshot = [this] { return board_->read(std::chrono::steady_clock::now()); };
    if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD");
      reply_with_line(response, 405, "only GET and HEAD are served");
    } else if (request.path == "/metrics") {
      response.set_content(to_prometheus(snapshot()), "text/plain; version=0.0.4; charset=utf-8");
    } else if (request.path == "/livez") {
      tell_health(response, snapshot().why_not_live);
    } else if (request.path == "/readyz") {
      tell_health(response, snapshot().why_not_ready);
    } else {
      reply_with_line(response, 404, "there are only /metrics, /livez and /readyz");
    }
  }

  /// One request, under one deadline. The library's own limits are for each byte, so a slow client could hold up a
  /// stop.
  bool process_and_close_socket(socket_t socket) override {
    httplib::detail::SocketStream stream(socket, seconds_for_request, 0, seconds_for_request, 0,
                                         seconds_for_request * 1000, std::chrono::steady_clock::now());
    bool closed = false;
    const bool served = svr_sock_ != INVALID_SOCKET && process_request(stream, "", 0, "", 0, true, closed, nullptr);
    ::close(socket);
    return served;
  }

  std::shared_ptr<const consumer::Board> board_;
  std::jthread thread_;
};

Listener::Listener(const std::string& address, std::shared_ptr<const consumer::Board> board, const Logger& log) {
  if (address.empty()) return;
  const ListenAddress wanted = parse_listen_address(trim(address));
  server_ = std::make_unique<Server>(std::move(board));
  const int port = server_->start(wanted);
  log.info("serving http://{}:{}/metrics", trim(address.substr(0, address.rfind(':'))), port);
}

Listener::~Listener() = default;

}  // namespace tailrace::cli
