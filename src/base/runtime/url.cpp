#include "base/runtime/url.hpp"

#include <memory>
#include <new>

#include <curl/curl.h>

namespace tailrace {

std::string url_escaped(std::string_view text) {
  if (text.empty()) return {};  // libcurl takes a length of zero to mean that the text ends with a NUL.
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, std::to_address(text.begin()), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace tailrace
