#pragma once

#include "cli/command.hpp"

namespace tailrace::cli {

/// What every command needs of its process. It comes first, before a file is opened or a thread started.
void set_up_process();

/// By default glibc keeps freed buffers of up to 32 MiB, and a worker would outgrow its memory budget. Replies of the
/// usual size are still reused, since fresh pages cost more than decoding does. Call it before any thread is started.
void keep_heap_small();

/// Skips the libraries' clean-up if an abandoned thread may still be using them.
[[noreturn]] void end_process(ExitCode code);

}  // namespace tailrace::cli
