#include "consumer/multilang/pipe.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <unistd.h>

namespace tailrace::multilang {

struct Pipe::Descriptor : asio::posix::stream_descriptor {
  using asio::posix::stream_descriptor::stream_descriptor;
};

Pipe::Pipe(EventLoop& loop, FileDescriptor descriptor)
    : descriptor_(std::make_shared<Descriptor>(loop.io_context(), descriptor.release())) {
  descriptor_->native_non_blocking(true);
}

std::optional<std::string> Pipe::read(size_t at_most) {
  std::array<char, size_t{64} << 10> buffer;
  const ssize_t count = ::read(descriptor_->native_handle(), buffer.data(), std::min(buffer.size(), at_most));
  if (count == 0 || (count < 0 && errno != EAGAIN)) return std::nullopt;
  return std::string(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
}

std::optional<size_t> Pipe::write(std::string_view bytes) {
  const ssize_t count = ::write(descriptor_->native_handle(), bytes.data(), bytes.size());
  if (count < 0 && errno != EAGAIN) return std::nullopt;
  return std::max<ssize_t>(count, 0);
}

size_t Pipe::unread_bytes() const {
  Descriptor::bytes_readable query;
  descriptor_->io_control(query);
  return query.get();
}

CancelHandle Pipe::when_ready(Use use, Callback on_ready) {
  // Asio still calls the handler of a cancelled wait, and what the callback uses may be gone by then.
  auto wanted = std::make_shared<Callback>(std::move(on_ready));
  descriptor_->async_wait(use == Use::reading ? Descriptor::wait_read : Descriptor::wait_write,
                          [weak = std::weak_ptr(wanted)](std::error_code) {
                            if (const auto still_wanted = weak.lock()) (*still_wanted)();
                          });
  return CancelHandle([owner = std::move(wanted), descriptor = descriptor_] { descriptor->cancel(); });
}

}  // namespace tailrace::multilang
