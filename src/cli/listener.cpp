#include "cli/listener.hpp"

#include <charconv>
#include <chrono>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/program_log.hpp"

namespace tailrace::cli {
namespace {

/// The worker's figures change once a second, and scrapes that come together share one copy of the page.
constexpr std::chrono::milliseconds metrics_page_life{100};

std::pair<std::string, uint16_t> parse_listen_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint16_t port = 0;
  const std::string_view digits = text.substr(colon + 1);
  const char* end = std::to_address(digits.end());
  const auto parsed = std::from_chars(std::to_address(digits.begin()), end, port);
  if (colon == std::string_view::npos || !(parsed.ec == std::errc() && parsed.ptr == end) || host.empty() ||
      (host.contains(':') && !bracketed)) {
    throw Error(Errc::invalid_argument, fmt::format("--listen takes HOST:PORT, not '{}'", text),
                "write 127.0.0.1:9464 for this machine alone, or 0.0.0.0:9464 or [::]:9464 for every interface");
  }
  return {std::string(host), port};
}

HttpServer::Reply health_reply(const std::string& why_not) {
  return HttpServer::Reply::line(why_not.empty() ? 200 : 503, why_not.empty() ? "ok" : why_not);
}

class Routes {
 public:
  explicit Routes(const Consumer& consumer) : consumer_(consumer) {}

  HttpServer::Reply operator()(std::string_view path) {
    if (path == "/livez") return health_reply(consumer_.snapshot().why_not_live);
    if (path == "/readyz") return health_reply(consumer_.snapshot().why_not_ready);
    if (path != "/metrics") return HttpServer::Reply::line(404, "there are only /metrics, /livez and /readyz");
    std::shared_ptr<const std::string> page = page_.lock();
    if (!page || std::chrono::steady_clock::now() >= page_expires_) {
      page_ = page = std::make_shared<const std::string>(to_prometheus(consumer_.snapshot()));
      page_expires_ = std::chrono::steady_clock::now() + metrics_page_life;
    }
    return {200, std::move(page), "text/plain; version=0.0.4; charset=utf-8"};
  }

 private:
  const Consumer& consumer_;
  /// It lasts only while some connection has it.
  std::weak_ptr<const std::string> page_;
  std::chrono::steady_clock::time_point page_expires_{};
};

}  // namespace

std::unique_ptr<HttpServer> start_listener(const std::string& address, const Consumer& consumer) {
  if (address.empty()) return nullptr;
  const auto [host, port] = parse_listen_address(trimmed(address));
  auto server = std::make_unique<HttpServer>(host, port, Routes(consumer));
  log_line(LogLevel::info,
           fmt::format("serving http://{}:{}/metrics", trimmed(address.substr(0, address.rfind(':'))), server->port()));
  return server;
}

}  // namespace tailrace::cli
