#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include <curl/curl.h>

#include "base/runtime/http.hpp"
#include "tailrace/error.hpp"

namespace tailrace {

/// One request as a libcurl handle, and the response that it collects.
class HttpTransfer {
 public:
  HttpTransfer(HttpRequest request, const std::string& ca_bundle);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;

  CURL* handle() const { return handle_.get(); }
  HttpResponse finish(CURLcode result);

  bool paused() const { return paused_; }
  void resume_if_room();

 private:
  void prepare_to_stream();
  void add_header(const std::string& name, const std::string& value);
  void sign(const Signing& signing);
  // These three return what libcurl's write callback does: the number of bytes taken, or a `CURL_WRITEFUNC_` code.
  size_t receive(std::string_view bytes) noexcept;
  size_t pass_to_sink(std::string_view bytes);
  size_t append_to_body(std::string_view bytes);
  std::optional<Error> find_shortage_behind(CURLcode result) const;

  HttpRequest request_;
  HttpResponse response_;
  /// How large the body may grow before `admit` is asked again.
  size_t admitted_bytes_ = 0;
  /// The errno value, if a socket could not be made.
  int socket_failure_ = 0;
  bool sent_ = false;
  bool paused_ = false;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace tailrace
