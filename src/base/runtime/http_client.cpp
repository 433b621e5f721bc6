#include "base/runtime/http_client.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "base/resources.hpp"
#include "base/runtime/http_transfer.hpp"
#include "base/runtime/socket.hpp"

namespace tailrace {
namespace {

constexpr Duration resume_interval = 10ms;

Error libcurl_failure(std::string_view reason) {
  return find_shortage_with_threads().value_or(Error(Errc::io, "libcurl cannot start: " + std::string(reason)));
}

struct Exchange {
  Exchange(HttpRequest request, TransferContext& context, HttpCallback on_response)
      : transfer(std::move(request), context), callback(std::move(on_response)) {}

  HttpTransfer transfer;
  HttpCallback callback;
};

/// libcurl's "multi socket" interface: libcurl says which sockets and which timeout to wait for, and Asio waits.
class CurlMulti {
 public:
  CurlMulti(asio::io_context& io, std::string ca_bundle)
      : io_(io), context_{sockets_, std::move(ca_bundle)}, timer_(io), resume_timer_(io) {
    if (multi_ == nullptr) throw libcurl_failure("it made no multi handle");
    const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int what, void* self, void*) {
      static_cast<CurlMulti*>(self)->sockets_.watch(socket, what);
      return 0;
    };
    const curl_multi_timer_callback on_timer = [](CURLM*, long millis, void* self) {
      static_cast<CurlMulti*>(self)->set_timer(millis);
      return 0;
    };
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
    // The default shrinks the pool with the transfers in flight, which would close connections between polls.
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 256L);
    curl_multi_setopt(multi_, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
    curl_multi_setopt(multi_, CURLMOPT_QUICK_EXIT, 1L);  // Or the destructor waits for a silent name server.
#endif
  }
  CurlMulti(const CurlMulti&) = delete;
  CurlMulti& operator=(const CurlMulti&) = delete;
  ~CurlMulti() { curl_multi_cleanup(multi_); }

  CancelHandle start(HttpRequest request, HttpCallback callback) {
    const bool streams = request.sink != nullptr;
    auto exchange = std::make_shared<Exchange>(std::move(request), context_, std::move(callback));
    if (const CURLMcode added = curl_multi_add_handle(multi_, exchange->transfer.handle()); added != CURLM_OK)
      throw libcurl_failure(curl_multi_strerror(added));
    if (streams) streams_.insert(&exchange->transfer);
    exchanges_[exchange->transfer.handle()] = exchange;
    return CancelHandle([this, exchange] { remove(exchange->transfer); });
  }

 private:
  void remove(HttpTransfer& transfer) {
    streams_.erase(&transfer);
    if (exchanges_.erase(transfer.handle()) > 0) curl_multi_remove_handle(multi_, transfer.handle());
  }

  /// A BodySink cannot announce that it has room again, so a paused one is asked at intervals.
  void poll_paused_streams() {
    if (resume_due_ || std::ranges::none_of(streams_, &HttpTransfer::paused)) return;
    resume_due_ = true;
    resume_timer_.expires_after(resume_interval);
    resume_timer_.async_wait([this](std::error_code cancelled) {
      if (cancelled) return;
      resume_due_ = false;
      for (HttpTransfer* stream : streams_) stream->resume_if_room();
      poll_paused_streams();
    });
  }

  // libcurl moves its timeout several times for each request, mostly to later or to now. Setting a timer is a system
  // call, so ours is only ever brought forward, and is set again if it turns out to be early.
  void set_timer(long millis) {
    due_at_ = millis < 0 ? Instant::max() : std::chrono::steady_clock::now() + std::chrono::milliseconds(millis);
    if (millis != 0) return arm_timer();
    if (std::exchange(is_posted_, true)) return;
    asio::post(io_, [this] {
      is_posted_ = false;
      act_if_due();
    });
  }

  void arm_timer() {
    if (due_at_ >= armed_for_) return;
    armed_for_ = due_at_;
    timer_.expires_at(armed_for_);
    timer_.async_wait([this](std::error_code cancelled) {
      if (cancelled) return;
      armed_for_ = Instant::max();
      act_if_due();
    });
  }

  void act_if_due() {
    if (std::chrono::steady_clock::now() < due_at_) return arm_timer();
    due_at_ = Instant::max();
    act(CURL_SOCKET_TIMEOUT, 0);
  }

  void act(curl_socket_t socket, int event) {
    int count = 0;
    curl_multi_socket_action(multi_, socket, event, &count);
    while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
      const std::shared_ptr<Exchange> exchange = exchanges_.at(message->easy_handle).lock();
      const CURLcode result = message->data.result;
      remove(exchange->transfer);
      exchange->callback(exchange->transfer.finish(result));
    }
    poll_paused_streams();
  }

  asio::io_context& io_;
  SocketWatcher sockets_{io_, std::bind_front(&CurlMulti::act, this)};
  TransferContext context_;
  asio::steady_timer timer_;
  /// When libcurl wants to be called, and when `timer_` fires. `Instant::max()` is never.
  Instant due_at_ = Instant::max();
  Instant armed_for_ = Instant::max();
  bool is_posted_ = false;
  asio::steady_timer resume_timer_;
  bool resume_due_ = false;
  std::unordered_set<HttpTransfer*> streams_;
  std::unordered_map<CURL*, std::weak_ptr<Exchange>> exchanges_;
  CURLM* multi_ = curl_multi_init();
};

}  // namespace

HttpClient make_http_client(asio::io_context& io, const std::string& ca_bundle) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised != CURLE_OK) throw libcurl_failure(curl_easy_strerror(initialised));
  return std::bind_front(&CurlMulti::start, std::make_unique<CurlMulti>(io, ca_bundle_or_default(ca_bundle)));
}

}  // namespace tailrace
