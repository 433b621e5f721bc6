// The shortest consumer. It runs until it is killed.
#include <iostream>
#include <syncstream>

#include <tailrace/consumer.hpp>

namespace {

void charge(std::string_view order) { std::osyncstream(std::cout) << "charging " << order << '\n' << std::flush; }

}  // namespace

int main() try {
  tailrace::Consumer consumer({.stream = "orders", .application = "billing"});
  consumer.run([](const tailrace::Batch& batch) {
    for (const tailrace::Record& record : batch) charge(record.data());
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
