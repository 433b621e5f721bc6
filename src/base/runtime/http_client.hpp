#pragma once

#include <memory>
#include <string>

#include "base/runtime/runtime.hpp"

namespace asio {
class io_context;
}

namespace tailrace {

/// Drives libcurl's transfers from an Asio loop, reusing connections.
class HttpClient {
 public:
  HttpClient(asio::io_context& io, std::string ca_bundle);
  ~HttpClient();

  CancelHandle start(HttpRequest request, HttpCallback callback);

 private:
  class Multi;
  std::unique_ptr<Multi> multi_;
};

}  // namespace tailrace
