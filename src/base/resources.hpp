// What the process can run out of. Libraries report that as a failure of the network or of a file, or not at all.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "tailrace/error.hpp"

namespace tailrace {

// Each error here says what ran out, what its limit is, and how to raise that. It is `Errc::unavailable`, since a
// shortage can pass.

Error out_of_memory();
/// For a thread that did not start, which can be for lack of memory for its stack.
Error out_of_threads();
/// Nothing unless the errno value means that descriptors or memory ran out.
std::optional<Error> shortage_of_errno(int number);
/// The same for an exception of the standard library or of Asio.
std::optional<Error> shortage_behind(const std::exception& failure);

/// Tries whether a few more descriptors and a little more memory can be had, and leaves nothing taken.
std::optional<Error> find_shortage();
/// Tries a thread too.
std::optional<Error> find_shortage_with_threads();

template <class Function>
std::jthread start_thread(Function function) {
  try {
    return std::jthread(std::move(function));
  } catch (const std::system_error&) {
    throw out_of_threads();
  }
}

}  // namespace tailrace
