#include "base/runtime/socket.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <asio/connect.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl.hpp>
#include <asio/write.hpp>

#include "base/environment.hpp"
#include "base/resources.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace {
namespace {

using asio::ip::tcp;

/// Blocks. Asio's `async_resolve` is not used, because it would hold up the loop's end for a silent name server.
std::vector<tcp::endpoint> look_up(const SocketAddress& address) {
  std::error_code failure;
  try {
    asio::io_context unused;
    const auto found = tcp::resolver(unused).resolve(address.host, std::to_string(address.port),
                                                     tcp::resolver::numeric_service, failure);
    if (!failure) return {found.begin(), found.end()};
  } catch (const std::exception&) {
    failure = asio::error::no_memory;
  }
  throw find_shortage().value_or(Error(Errc::unavailable, failure.message()));
}

/// Cancelling a task does not stop the Asio operation that it began. So all that Asio touches is here, and each handler
/// shares its ownership.
struct Channel {
  explicit Channel(asio::io_context& io) : socket(io) {}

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

  Task<> connect(std::vector<tcp::endpoint> found, size_t first_choice) {
    std::vector<tcp::endpoint>& endpoints = channel_->endpoints = std::move(found);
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
    const Result<> handshake = co_await attempt(
        complete([&](auto done) { channel_->tls->async_handshake(asio::ssl::stream_base::client, done); }));
    if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
      throw Error(Errc::rejected,
                  std::string("its certificate cannot be trusted: ") + X509_verify_cert_error_string(verdict),
                  "if the host is right, name its certificate authority in --ca-bundle or AWS_CA_BUNDLE");
    }
    if (!handshake) throw Error(Errc::unavailable, "TLS failed: " + handshake.error().cause());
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
      return CancelHandle([waiter] { *waiter = nullptr; });
    });
    if (outcome == asio::error::eof || outcome == asio::ssl::error::stream_truncated)
      throw Error(Errc::unavailable, "it closed the connection");
    if (!outcome) co_return;
    // When it cannot open a socket, `async_connect` says only that it was aborted.
    const std::optional<Error> shortage =
        outcome == asio::error::operation_aborted ? find_shortage() : shortage_of_errno(outcome.value());
    throw shortage.value_or(Error(Errc::unavailable, outcome.message()));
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
  auto resolve = [address] { return look_up(address); };
  std::vector<tcp::endpoint> endpoints = co_await loop.offload(Pool::name_lookup, std::move(resolve));
  auto socket = std::make_unique<TcpSocket>(loop.io_context());
  co_await socket->connect(std::move(endpoints), loop.random());
  if (tls) co_await socket->start_tls(*tls, address.host);
  co_return socket;
}

}  // namespace

std::string ca_bundle_or_default(const std::string& configured) {
  if (!configured.empty()) return configured;
  if (const auto named = environment_variable("SSL_CERT_FILE")) return *named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

Connector EventLoop::connector(SocketAddress address) {
  std::shared_ptr<asio::ssl::context> tls;
  if (address.tls) tls = verifying_context(ca_bundle_or_default(address.ca_bundle));
  return [this, server = std::move(address), tls] { return open(*this, server, tls); };
}

}  // namespace tailrace
