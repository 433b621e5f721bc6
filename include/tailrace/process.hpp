// For a program's `main`: what the process can run out of, and whether it can exit in the usual way.
// Every function is for any thread.
#pragma once

#include <exception>
#include <optional>

#include "tailrace/error.hpp"

namespace tailrace {

// Each error here says what ran out, what its limit is, and how to raise that. It is `Errc::unavailable`, since a
// shortage can pass.

Error out_of_memory();
/// For a thread that did not start, which can be for lack of memory for its stack.
Error out_of_threads();
/// Explains a `std::bad_alloc`, or a `std::system_error` that means that descriptors or memory ran out.
std::optional<Error> shortage_behind(const std::exception& failure);
/// Tries whether a few more descriptors and a little more memory can be had, and leaves nothing taken.
std::optional<Error> find_shortage();

/// A stop does not wait for a name look-up, a credential source or a file that hangs, so a thread of the library can
/// outlast its consumer. While one does, `_Exit` ends the process sooner than `exit`, and runs no destructor beside it.
bool has_abandoned_work();

}  // namespace tailrace
