#pragma once

#include <malloc.h>

namespace tailrace::cli {

/// By default glibc keeps freed buffers of up to 32 MiB, and the process would outgrow its memory budget.
/// Must come before any other thread is started.
inline void keep_heap_small() { mallopt(M_MMAP_THRESHOLD, 128 << 10); }  // NOLINT(concurrency-mt-unsafe)

}  // namespace tailrace::cli
