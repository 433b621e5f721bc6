#include "base/runtime/http_transfer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/resources.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

constexpr Duration connect_timeout = 3s;
constexpr size_t max_spare_handles = 32;
/// libcurl allocates and clears a buffer of this size for each request, and allows no less than the smaller.
constexpr long small_send_buffer = 16L * 1024;
constexpr long large_send_buffer = 64L * 1024;

template <class T>
T info(CURL* handle, CURLINFO what) {
  T value{};
  curl_easy_getinfo(handle, what, &value);
  return value;
}

}  // namespace

HttpTransfer::HttpTransfer(HttpRequest request, TransferContext& context)
    : context_(context), request_(std::move(request)) {
  const bool signs_itself = Signer::can_sign(request_);
  is_ordinary_ = signs_itself && request_.sink == nullptr && request_.may_use_proxy;
  if (is_ordinary_ && !context.spare_handles.empty()) {
    handle_ = std::move(context.spare_handles.back());
    context.spare_handles.pop_back();
  } else {
    make_handle();
  }
  CURL* curl = handle();
  curl_easy_setopt(curl, CURLOPT_URL, request_.url.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max<long>(1, to_millis(request_.timeout)));
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_.data());
  curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, this);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &sent_);
  if (request_.sink != nullptr) prepare_to_stream();
  if (!request_.may_use_proxy) curl_easy_setopt(curl, CURLOPT_PROXY, "");

  if (request_.method == "HEAD") {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  } else if (request_.method == "POST" || request_.method == "PUT") {
    const bool is_small = std::cmp_less(request_.body.size(), small_send_buffer);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, is_small ? small_send_buffer : large_send_buffer);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request_.body.data());
  }
  if (request_.method != "POST") curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request_.method.c_str());

  if (signs_itself) context.signer.sign(request_);
  for (const auto& [name, value] : request_.headers) add_header(name, value);
  add_header("Expect", "");  // Waiting for "100 Continue" would cost a round trip.
  if (request_.signing && !signs_itself) have_libcurl_sign(*request_.signing);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
}

void HttpTransfer::make_handle() {
  handle_.reset(curl_easy_init());
  CURL* curl = handle();
  if (curl == nullptr) throw out_of_memory();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  // One connection per request in flight, so that a lease renewal never queues behind a large reply.
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tailrace");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(to_millis(connect_timeout)));
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
#if !CURL_AT_LEAST_VERSION(8, 20, 0)
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // Or withdrawing the request waits for a silent name server.
#endif
  if (!context_.ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, context_.ca_bundle.c_str());

  const curl_opensocket_callback open_socket = [](void* self, curlsocktype, curl_sockaddr* address) {
    auto& transfer = *static_cast<HttpTransfer*>(self);
    const curl_socket_t socket = transfer.context_.sockets.open(*address);
    if (socket < 0 && errno != EAFNOSUPPORT) transfer.socket_failure_ = errno;
    return socket;
  };
  curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  const curl_closesocket_callback close_socket = [](void* sockets, curl_socket_t socket) {
    return static_cast<SocketWatcher*>(sockets)->close(socket);
  };
  curl_easy_setopt(curl, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
  curl_easy_setopt(curl, CURLOPT_CLOSESOCKETDATA, &context_.sockets);

  const curl_write_callback on_bytes = [](char* bytes, size_t, size_t count, void* self) {
    return static_cast<HttpTransfer*>(self)->receive({bytes, count});
  };
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);

  // libcurl silently repeats a request when a reused connection closes without a reply. The first may have been
  // applied, which the caller has to know. So this aborts the repeat, and `finish` reports the request as interrupted.
  const curl_prereq_callback send_once = [](void* sent, char*, char*, int, int) {
    return std::exchange(*static_cast<bool*>(sent), true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  };
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, send_once);
}

// On a shared connection libcurl must go on reading, and buffers up to 10 MiB for each paused stream. On a connection
// of its own it stops, and TCP holds the server back.
void HttpTransfer::prepare_to_stream() {
  curl_easy_setopt(handle(), CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
  curl_easy_setopt(handle(), CURLOPT_FRESH_CONNECT, 1L);
  curl_easy_setopt(handle(), CURLOPT_FORBID_REUSE, 1L);
  curl_easy_setopt(handle(), CURLOPT_BUFFERSIZE, 16L * 1024);
}

size_t HttpTransfer::receive(std::string_view bytes) noexcept {
  try {
    const bool is_for_sink = request_.sink != nullptr && info<long>(handle(), CURLINFO_RESPONSE_CODE) == 200;
    return is_for_sink ? pass_to_sink(bytes) : append_to_body(bytes);
  } catch (...) {
    response_.local_failure = std::current_exception();  // An exception must not pass through libcurl, which is C.
    return CURL_WRITEFUNC_ERROR;
  }
}

size_t HttpTransfer::pass_to_sink(std::string_view bytes) {
  paused_ = !request_.sink->has_room();
  if (paused_) return CURL_WRITEFUNC_PAUSE;
  request_.sink->take(bytes);
  return bytes.size();
}

size_t HttpTransfer::append_to_body(std::string_view bytes) {
  if (const size_t needed = response_.body.size() + bytes.size(); needed > admitted_bytes_) {
    const auto announced = info<curl_off_t>(handle(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    const size_t wanted = std::max(needed, announced > 0 ? static_cast<size_t>(announced) : 2 * admitted_bytes_);
    if (wanted > HttpResponse::max_body_bytes) return CURL_WRITEFUNC_ERROR;
    if (request_.admit && info<long>(handle(), CURLINFO_RESPONSE_CODE) == 200 && !request_.admit(wanted)) {
      response_.refused_bytes = wanted;
      return CURL_WRITEFUNC_ERROR;
    }
    admitted_bytes_ = wanted;
    response_.body.reserve(wanted + HttpResponse::body_padding);
  }
  response_.body += bytes;
  return bytes.size();
}

void HttpTransfer::resume_if_room() {
  if (!paused_ || !request_.sink->has_room()) return;
  paused_ = false;
  curl_easy_pause(handle(), CURLPAUSE_CONT);
}

void HttpTransfer::add_header(const std::string& name, const std::string& value) {
  const std::string line = name + ":" + value;
  if (line.contains('\r') || line.contains('\n')) {
    throw Error(Errc::invalid_argument, "the HTTP header " + name + " would hold a line break");
  }
  curl_slist* longer = curl_slist_append(headers_.get(), line.c_str());
  if (longer == nullptr) throw out_of_memory();
  if (!headers_) headers_.reset(longer);
}

void HttpTransfer::have_libcurl_sign(const Signing& signing) {
  curl_easy_setopt(handle(), CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:{}", signing.region, signing.service).c_str());
  curl_easy_setopt(handle(), CURLOPT_USERNAME, signing.access_key.c_str());
  curl_easy_setopt(handle(), CURLOPT_PASSWORD, signing.secret_key.c_str());
  for (const auto& [name, value] : headers_to_sign(signing)) add_header(name, value);
}

// Without a descriptor, a thread or memory, libcurl reports only that the name is unknown, that the server cannot be
// reached, or that the certificates cannot be read.
std::optional<Error> HttpTransfer::find_shortage_behind(CURLcode result) const {
  if (sent_ && result != CURLE_OUT_OF_MEMORY) return std::nullopt;
  if (std::optional<Error> shortage = shortage_of_errno(socket_failure_)) return shortage;
  switch (result) {
    case CURLE_OUT_OF_MEMORY:
      // It says this of an oversized header too, so the shortage has to be real.
      return sent_ ? find_shortage() : find_shortage_with_threads().value_or(out_of_memory());
    case CURLE_OPERATION_TIMEDOUT:
      return info<curl_off_t>(handle(), CURLINFO_NAMELOOKUP_TIME_T) == 0 ? find_shortage_with_threads() : std::nullopt;
    case CURLE_FAILED_INIT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
      return find_shortage_with_threads();
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CONNECT_ERROR:
      return find_shortage();
    default:
      return std::nullopt;
  }
}

HttpResponse HttpTransfer::finish(CURLcode result) {
  using enum HttpResponse::Outcome;
  if (result != CURLE_OK) {
    HttpResponse failed{.outcome = interrupted,
                        .failure = error_[0] != '\0' ? error_.data() : curl_easy_strerror(result),
                        .refused_bytes = response_.refused_bytes,
                        .local_failure = response_.local_failure};
    if (const auto shortage = find_shortage_behind(result)) {
      call_new_handler_if_out_of_memory();
      failed.local_failure = std::make_exception_ptr(*shortage);
    }
    if (failed.refused_bytes > 0) {
      failed.outcome = not_admitted;
    } else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
      failed.outcome = untrusted;
    } else if (result == CURLE_ABORTED_BY_CALLBACK) {
      failed.failure = "the connection closed before the reply";
    } else if (!sent_) {
      failed.outcome = not_sent;
    }
    return failed;
  }

  response_.status = static_cast<int>(info<long>(handle(), CURLINFO_RESPONSE_CODE));
  constexpr size_t usual_headers = 8;
  response_.headers.reserve(usual_headers);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, header)) != nullptr;) {
    response_.headers.emplace_back(to_lower(header->name), header->value);
  }
  if (const time_t date = curl_getdate(std::string(response_.header("date")).c_str(), nullptr); date > 0) {
    response_.server_time = WallTime(std::chrono::seconds(date));
  }
  if (is_ordinary_ && context_.spare_handles.size() < max_spare_handles) {
    curl_easy_setopt(handle(), CURLOPT_ERRORBUFFER, nullptr);  // libcurl may write to it until the handle's end.
    context_.spare_handles.push_back(std::move(handle_));
  }
  return std::move(response_);
}

}  // namespace tailrace
