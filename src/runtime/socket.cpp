#include "runtime/socket.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <asio/connect.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl.hpp>
#include <asio/write.hpp>

#include "runtime/event_loop.hpp"
#include "runtime/trust.hpp"

namespace tailrace {
namespace {

using asio::ip::tcp;

/// What Asio may still touch after the task that began an operation has been cancelled.
struct Channel {
  explicit Channel(asio::io_context& io) : resolver(io), socket(io) {}

  tcp::resolver resolver;
  tcp::socket socket;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  std::vector<tcp::endpoint> endpoints;
  std::array<char, 32 << 10> incoming{};
  size_t received = 0;
  std::string outgoing;
};

class TcpSocket final : public Socket {
 public:
  explicit TcpSocket(asio::io_context& io) : channel_(std::make_shared<Channel>(io)) {}
  TcpSocket(const TcpSocket&) = delete;
  TcpSocket& operator=(const TcpSocket&) = delete;
  ~TcpSocket() override {
    std::error_code ignored;
    std::ignore = channel_->socket.close(ignored);
  }

  Task<> connect(const SocketAddress& address, size_t first_choice) {
    std::vector<tcp::endpoint>& endpoints = channel_->endpoints;
    co_await complete([&](auto done) {
      const auto keep = [done, &endpoints](std::error_code failure, const tcp::resolver::results_type& found) {
        endpoints.assign(found.begin(), found.end());
        done(failure);
      };
      channel_->resolver.async_resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service,
                                       keep);
    });
    std::ranges::rotate(endpoints, endpoints.begin() + static_cast<ptrdiff_t>(first_choice % endpoints.size()));
    co_await complete([&](auto done) { asio::async_connect(channel_->socket, endpoints, done); });
    std::error_code ignored;
    std::ignore = channel_->socket.set_option(tcp::no_delay(true), ignored);
  }

  Task<> start_tls(asio::ssl::context& context, std::string host) {
    SSL* session = channel_->tls.emplace(channel_->socket, context).native_handle();
    X509_VERIFY_PARAM* wanted = SSL_get0_param(session);
    if (X509_VERIFY_PARAM_set1_ip_asc(wanted, host.c_str()) != 1) {
      if (X509_VERIFY_PARAM_set1_host(wanted, host.data(), host.size()) != 1) throw std::bad_alloc();
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
    }
    const Result<> shaken = co_await attempt(
        complete([&](auto done) { channel_->tls->async_handshake(asio::ssl::stream_base::client, done); }));
    if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
      throw Error(Errc::rejected,
                  std::string("its certificate cannot be trusted: ") + X509_verify_cert_error_string(verdict),
                  "if the host is right, name its certificate authority in --ca-bundle or AWS_CA_BUNDLE");
    }
    if (!shaken) throw Error(Errc::unavailable, "TLS failed: " + shaken.error().cause());
  }

  Task<std::string_view> read() override {
    Channel& channel = *channel_;
    co_await complete([&](auto done) {
      const auto keep = [done, &channel](std::error_code failure, size_t count) {
        channel.received = count;
        done(failure);
      };
      with_stream([&](auto& stream) { stream.async_read_some(asio::buffer(channel.incoming), keep); });
    });
    co_return std::string_view(channel.incoming.data(), channel.received);
  }

  Task<> write(std::string bytes) override {
    channel_->outgoing = std::move(bytes);
    co_await complete([&](auto done) {
      with_stream([&](auto& stream) { asio::async_write(stream, asio::buffer(channel_->outgoing), done); });
    });
    std::string().swap(channel_->outgoing);
  }

 private:
  void with_stream(auto use) { channel_->tls ? use(*channel_->tls) : use(channel_->socket); }

  /// Awaits the operation that `start` begins with the handler that it is given.
  Task<> complete(auto start) {
    std::error_code outcome;
    co_await suspend_until([&](std::coroutine_handle<> caller) {
      auto waiter = std::make_shared<std::coroutine_handle<>>(caller);
      start([waiter, &outcome, channel = channel_](std::error_code failure, auto&&...) {
        if (!*waiter) return;
        outcome = failure;
        waiter->resume();
      });
      return Pending([waiter] { *waiter = nullptr; });
    });
    if (outcome == asio::error::eof || outcome == asio::ssl::error::stream_truncated)
      throw Error(Errc::unavailable, "it closed the connection");
    if (outcome) throw Error(Errc::unavailable, outcome.message());
  }

  std::shared_ptr<Channel> channel_;
};

std::shared_ptr<asio::ssl::context> verifying_context(const std::string& ca_bundle) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  context->set_verify_mode(asio::ssl::verify_peer);
  if (std::error_code failure; context->load_verify_file(ca_bundle, failure)) {
    throw Error(Errc::invalid_argument, "cannot read certificates from '" + ca_bundle + "': " + failure.message(),
                "name a PEM file in --ca-bundle or AWS_CA_BUNDLE");
  }
  return context;
}

Task<std::unique_ptr<Socket>> open(EventLoop& loop, SocketAddress address, std::shared_ptr<asio::ssl::context> tls) {
  auto socket = std::make_unique<TcpSocket>(loop.io_context());
  co_await socket->connect(address, loop.random());
  if (tls) co_await socket->start_tls(*tls, address.host);
  co_return socket;
}

}  // namespace

Connector tcp_connector(EventLoop& loop, SocketAddress address) {
  std::shared_ptr<asio::ssl::context> tls;
  if (address.tls) tls = verifying_context(address.ca_bundle.empty() ? system_ca_bundle() : address.ca_bundle);
  return [&loop, server = std::move(address), tls] { return open(loop, server, tls); };
}

}  // namespace tailrace
