#include "consumer/multilang/relay.hpp"

#include <climits>

#include <poll.h>
#include <unistd.h>

namespace tailrace::multilang {
namespace {

constexpr int poll_millis = 100;

void write_until_abandoned(int descriptor, std::string_view bytes, const std::atomic<bool>& abandoned) {
  while (!bytes.empty() && !abandoned) {
    pollfd target{.fd = descriptor, .events = POLLOUT};
    if (poll(&target, 1, poll_millis) <= 0) continue;
    // A pipe that is ready takes this much without blocking. Ending at a newline keeps our log out of the line.
    std::string_view piece = bytes.substr(0, PIPE_BUF);
    if (piece.contains('\n')) piece = piece.substr(0, piece.rfind('\n') + 1);
    const ssize_t written = ::write(descriptor, piece.data(), piece.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) return;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace

Task<> Relay::write(int descriptor, std::string bytes) {
  return runtime_.offload(Pool::handlers, [descriptor, text = std::move(bytes), abandoned = abandoned_] {
    write_until_abandoned(descriptor, text, *abandoned);
  });
}

}  // namespace tailrace::multilang
