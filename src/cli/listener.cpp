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
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  const bool is_port = error == std::errc() && end == digits.end();
  refuse_if(colon == std::string_view::npos || !is_port || host.empty() || (host.contains(':') && !bracketed),
            fmt::format("--listen takes HOST:PORT, not '{}'", text),
            "write 127.0.0.1:9464 for this machine alone, or 0.0.0.0:9464 or [::]:9464 for every interface");
  return {std::string(host), port};
}

HttpServer::Handler routes_for(const Consumer& consumer) {
  using Clock = std::chrono::steady_clock;
  // The cached page lasts only while some connection has it.
  return [&consumer, cached = std::weak_ptr<const std::string>(),
          expires = Clock::time_point()](std::string_view path) mutable {
    if (path == "/livez") return health_reply(consumer.snapshot().why_not_live);
    if (path == "/readyz") return health_reply(consumer.snapshot().why_not_ready);
    if (path != "/metrics") return unknown_path_reply();
    std::shared_ptr<const std::string> page = cached.lock();
    if (!page || Clock::now() >= expires) {
      cached = page = std::make_shared<const std::string>(to_prometheus(consumer.snapshot()));
      expires = Clock::now() + metrics_page_life;
    }
    return metrics_reply(std::move(page));
  };
}

}  // namespace

HttpServer::Reply health_reply(const std::string& why_not) {
  return HttpServer::Reply::line(why_not.empty() ? 200 : 503, why_not.empty() ? "ok" : why_not);
}

HttpServer::Reply metrics_reply(std::shared_ptr<const std::string> page) {
  return {200, std::move(page), "text/plain; version=0.0.4; charset=utf-8"};
}

HttpServer::Reply unknown_path_reply() {
  return HttpServer::Reply::line(404, "there are only /metrics, /livez and /readyz");
}

std::unique_ptr<HttpServer> start_listener(const std::string& address, const Consumer& consumer) {
  return start_listener(address, routes_for(consumer));
}

std::unique_ptr<HttpServer> start_listener(const std::string& address, const Producer& producer) {
  return start_listener(address, [&producer](std::string_view path) {
    if (path == "/livez" || path == "/readyz") return health_reply({});
    if (path != "/metrics") return unknown_path_reply();
    return metrics_reply(std::make_shared<const std::string>(to_prometheus(producer.snapshot())));
  });
}

std::unique_ptr<HttpServer> start_listener(const std::string& address, HttpServer::Handler routes) {
  if (address.empty()) return nullptr;
  const auto [host, port] = parse_listen_address(trimmed(address));
  auto server = std::make_unique<HttpServer>(host, port, std::move(routes));
  log_line(LogLevel::info,
           fmt::format("serving http://{}:{}/metrics", trimmed(address.substr(0, address.rfind(':'))), server->port()));
  return server;
}

}  // namespace tailrace::cli
