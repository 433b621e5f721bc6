#pragma once

#include <malloc.h>

namespace tailrace::cli {

/// By default glibc keeps freed buffers of up to 32 MiB, and the process would outgrow its memory budget. Replies of
/// the usual size are still reused, since fresh pages cost more than decoding does.
/// Must come before any other thread is started.
inline void keep_heap_small() {
  mallopt(M_MMAP_THRESHOLD, 3 << 20);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 12 << 20);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace tailrace::cli
