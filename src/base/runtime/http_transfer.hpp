#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "base/runtime/http.hpp"
#include "base/runtime/sigv4.hpp"
#include "base/runtime/socket_watcher.hpp"
#include "tailrace/error.hpp"

namespace tailrace {

using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

/// What a client's requests share.
struct TransferContext {
  SocketWatcher& sockets;
  std::string ca_bundle;
  Signer signer{};
  /// Handles of ordinary calls that have succeeded. Such calls all set the same options, so none is left over.
  std::vector<CurlHandle> spare_handles{};
};

/// One request as a libcurl handle, and the response that it collects.
class HttpTransfer {
 public:
  HttpTransfer(HttpRequest request, TransferContext& context);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;

  CURL* handle() const { return handle_.get(); }
  /// For when the handle has left its multi handle. It may then go to another transfer.
  HttpResponse finish(CURLcode result);

  bool paused() const { return paused_; }
  void resume_if_room();

 private:
  void make_handle();
  void prepare_to_stream();
  void add_header(const std::string& name, const std::string& value);
  void have_libcurl_sign(const Signing& signing);
  // These three return what libcurl's write callback does: the number of bytes taken, or a `CURL_WRITEFUNC_` code.
  size_t receive(std::string_view bytes) noexcept;
  size_t pass_to_sink(std::string_view bytes);
  size_t append_to_body(std::string_view bytes);
  std::optional<Error> find_shortage_behind(CURLcode result) const;

  TransferContext& context_;
  HttpRequest request_;
  /// A call that our own signer signs, and whose reply is not streamed.
  bool is_ordinary_ = false;
  HttpResponse response_;
  /// How large the body may grow before `admit` is asked again.
  size_t admitted_bytes_ = 0;
  /// The errno value, if a socket could not be made.
  int socket_failure_ = 0;
  bool sent_ = false;
  bool paused_ = false;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  CurlHandle handle_{nullptr, curl_easy_cleanup};
};

}  // namespace tailrace
