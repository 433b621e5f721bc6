#include "base/runtime/runtime.hpp"

#include <fmt/format.h>

namespace tailrace {

Task<> Runtime::sleep(Duration duration) {
  co_await suspend_until([&](std::coroutine_handle<> caller) { return call_at(now() + duration, caller); });
}

Task<HttpResponse> Runtime::fetch(HttpRequest request) {
  HttpResponse response;
  co_await suspend_until([&](std::coroutine_handle<> caller) {
    return start_request(std::move(request), [&response, caller](HttpResponse received) {
      response = std::move(received);
      caller.resume();
    });
  });
  if (response.local_failure) std::rethrow_exception(response.local_failure);
  co_return response;
}

Duration Runtime::random_between(Duration low, Duration high) {
  return low + Duration(random() % static_cast<uint64_t>((high - low).count() + 1));
}

std::string Runtime::random_uuid() {
  const uint64_t high = random();
  const uint64_t low = random();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xfff,
                     0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

}  // namespace tailrace
