#pragma once

#include <stop_token>
#include <string>

#include "base/runtime/runtime.hpp"

namespace tailrace::multilang {

/// Writes children's output to our own stdout and stderr. A slow reader of those holds up the children and never the
/// leases. The runtime must have one handler thread, which is what keeps the children's lines apart.
class OutputForwarder {
 public:
  explicit OutputForwarder(Runtime& runtime) : runtime_(runtime) {}
  /// Abandons a write that is blocked.
  ~OutputForwarder() { abandoned_.request_stop(); }

  /// Output that cannot be written, because its reader has gone, is dropped.
  Task<> write(int descriptor, std::string bytes);

 private:
  Runtime& runtime_;
  std::stop_source abandoned_;
};

}  // namespace tailrace::multilang
