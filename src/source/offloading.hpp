#pragma once

#include "base/runtime/runtime.hpp"

namespace tailrace::source {

/// A smaller reply takes less time to decode than to hand to another thread.
inline constexpr size_t least_offloaded_bytes = size_t{16} << 10;

/// Runs `work` on the compute pool, or else at once. It must own what it touches.
template <class Work>
Task<std::invoke_result_t<Work&>> offload_if(bool is_slow, Runtime& runtime, Work work) {
  if (is_slow) co_return co_await runtime.offload(Pool::compute, std::move(work));
  co_return work();
}

}  // namespace tailrace::source
