// Stdout for every command but `consume`, whose records the library writes. A command that could not write it has
// failed.
#pragma once

#include <functional>
#include <string_view>

namespace tailrace::cli {

/// Each throws `std::system_error` if this or an earlier write has failed, as `fmt::print` does.
void write_stdout(std::string_view bytes);
void flush_stdout();

/// For output that has no end of its own, so that `| head` is a way to stop it. Returns false, in place of throwing,
/// if `print` finds that the reader has gone.
bool print_while_read(const std::function<void()>& print);

}  // namespace tailrace::cli
