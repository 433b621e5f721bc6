// Errors for a shortage of descriptors, memory or threads. Libraries report a shortage as a failure of the network or
// of a file, or not at all, which sends the user looking in the wrong place.
#pragma once

#include <cstddef>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "tailrace/process.hpp"

namespace tailrace {

/// Nothing unless the errno value means that descriptors or memory ran out.
std::optional<Error> shortage_of_errno(int number);
/// As `find_shortage`, and tries a thread too.
std::optional<Error> find_shortage_with_threads();
/// For when a C library has failed. If memory has run out, calls the process's new-handler, as `new` would have. The
/// program's ends it, where a request would otherwise be retried for ever.
void call_new_handler_if_out_of_memory();

template <class Function>
std::jthread start_thread(Function function) {
  try {
    return std::jthread(std::move(function));
  } catch (const std::system_error&) {
    throw out_of_threads();
  }
}

}  // namespace tailrace
