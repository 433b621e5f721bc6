// What goes wrong if a program and the library each have a C++ runtime of their own. Prints what it finds.
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <new>

#include <tailrace/consumer.hpp>
#include <tailrace/testing.hpp>

namespace {

std::atomic<int> allocations = 0;

struct Mine {};

}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

int main() {
  const int before = allocations;
  tailrace::settings_reference();
  std::cout << "the library uses our operator new: " << (allocations > before) << '\n';

  try {
    const tailrace::Position position("nonsense");
  } catch (tailrace::Error& error) {
    const tailrace::Error moved = std::move(error);
    std::cout << "caught its error: " << (moved.code() == tailrace::Errc::invalid_argument) << '\n';
  }
  try {
    tailrace::TestShard([](const tailrace::Batch&) { throw Mine(); }).deliver({{"one"}});
  } catch (const Mine&) {
    std::cout << "caught ours through it: 1\n";
  }
  std::cout << "none is counted as uncaught: " << (std::uncaught_exceptions() == 0) << '\n';
}
