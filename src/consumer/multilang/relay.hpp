#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/runtime/runtime.hpp"

namespace tailrace::multilang {

/// Writes children's output to our own stdout and stderr. A slow reader of those holds up the children and never the
/// leases. The runtime must have one handler thread, which is what keeps the children's lines apart.
class Relay {
 public:
  explicit Relay(Runtime& runtime) : runtime_(runtime) {}
  /// Abandons a write that is blocked.
  ~Relay() { *abandoned_ = true; }

  /// Output that cannot be written, because its reader has gone, is dropped.
  Task<> write(int descriptor, std::string bytes);

 private:
  Runtime& runtime_;
  std::shared_ptr<std::atomic<bool>> abandoned_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace tailrace::multilang
