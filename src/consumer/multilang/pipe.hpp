#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_descriptor.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::multilang {

/// Our end of a pipe to a child, or a signalfd, on the control thread. No call blocks.
class Pipe {
 public:
  Pipe(EventLoop& loop, FileDescriptor descriptor);

  /// Each does what can be done at once, which may be nothing, and returns no value if the other end has been closed.
  std::optional<std::string> read(size_t at_most = SIZE_MAX);
  std::optional<size_t> write(std::string_view bytes);
  size_t unread_bytes() const;

  enum class Use { reading, writing };
  /// Calls `on_ready` once, when the pipe is ready for that use.
  CancelHandle when_ready(Use use, Callback on_ready);

 private:
  struct Descriptor;
  std::shared_ptr<Descriptor> descriptor_;
};

}  // namespace tailrace::multilang
