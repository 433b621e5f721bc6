#include "cli/listener.hpp"

#include "base/text.hpp"
#include "cli/http_server.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {
namespace {

/// The worker's figures change once a second, and scrapes that come together share one copy of the page.
constexpr Duration metrics_page_life = 100ms;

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

HttpServer::Reply health(const std::string& why_not) {
  return HttpServer::Reply::line(why_not.empty() ? 200 : 503, why_not.empty() ? "ok" : why_not);
}

class Routes {
 public:
  explicit Routes(std::shared_ptr<const consumer::PublishedSnapshot> published) : published_(std::move(published)) {}

  HttpServer::Reply operator()(std::string_view path) {
    const Instant now = std::chrono::steady_clock::now();
    if (path == "/livez") return health(published_->read(now).why_not_live);
    if (path == "/readyz") return health(published_->read(now).why_not_ready);
    if (path != "/metrics") return HttpServer::Reply::line(404, "there are only /metrics, /livez and /readyz");
    std::shared_ptr<const std::string> page = page_.lock();
    if (!page || now >= page_expires_) {
      page_ = page = std::make_shared<const std::string>(to_prometheus(published_->read(now)));
      page_expires_ = std::chrono::steady_clock::now() + metrics_page_life;
    }
    return {200, std::move(page), "text/plain; version=0.0.4; charset=utf-8"};
  }

 private:
  std::shared_ptr<const consumer::PublishedSnapshot> published_;
  /// It lasts only while some connection has it.
  std::weak_ptr<const std::string> page_;
  Instant page_expires_{};
};

}  // namespace

Listener::Listener(const std::string& address, std::shared_ptr<const consumer::PublishedSnapshot> published,
                   const Logger& log) {
  if (address.empty()) return;
  const ListenAddress wanted = parse_listen_address(trim(address));
  server_ = std::make_unique<HttpServer>(wanted.host, wanted.port, Routes(std::move(published)));
  log.info("serving http://{}:{}/metrics", trim(address.substr(0, address.rfind(':'))), server_->port());
}

Listener::~Listener() = default;

}  // namespace tailrace::cli
