#include "consumer/multilang/output_forwarder.hpp"

#include <cerrno>
#include <climits>

#include <poll.h>
#include <unistd.h>

namespace tailrace::multilang {

Task<> OutputForwarder::write(int descriptor, std::string bytes) {
  return runtime_.offload(Pool::handlers, [descriptor, text = std::move(bytes), abandoned = abandoned_.get_token()] {
    constexpr int poll_millis = 100;
    for (std::string_view rest = text; !rest.empty() && !abandoned.stop_requested();) {
      pollfd target{.fd = descriptor, .events = POLLOUT};
      if (poll(&target, 1, poll_millis) <= 0) continue;
      // A pipe that is ready takes this much without blocking. Ending at a newline keeps our log out of the line.
      std::string_view piece = rest.substr(0, PIPE_BUF);
      if (piece.contains('\n')) piece = piece.substr(0, piece.rfind('\n') + 1);
      const ssize_t written = ::write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EAGAIN && errno != EINTR) return;
      if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
    }
  });
}

}  // namespace tailrace::multilang
